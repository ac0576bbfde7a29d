"""The settings of what a batch is made from: segments, queue, replay and demonstrations."""

from dataclasses import dataclass

from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


@dataclass(frozen=True)
class QueueSettings:
    kind: str = setting(
        "fifo", "Order in which new segments reach the learner.", choices=("fifo", "shuffle")
    )
    capacity: int | None = setting(
        None,
        "Segments that the queue from actors to learner holds; null is one batch, or four "
        "batches with queue.kind=shuffle. A shuffle queue keeps half of them back, to mix with "
        "later ones.",
        least=1,
        most=1_000_000,
    )


@dataclass(frozen=True)
class SequenceSettings:
    burn_in: int = setting(
        0,
        "Steps before each segment that the network runs over without training, to warm up its "
        "recurrent state.",
        least=0,
        most=20_000,
        resume="replay",
    )
    length: int = setting(
        20,
        "Trained steps in a segment, one environment's piece of a rollout (like PPO's n_steps in "
        "SB3).",
        least=1,
        most=20_000,
        resume="replay",
    )
    stride: int | None = setting(
        None,
        "Steps from the start of one segment to the start of the next. Below sequence.length, "
        "segments overlap; null is no overlap.",
        least=1,
        resume="replay",
    )
    stored_state: bool = setting(True, "Start segments from the actor's RNN state, not zeros.")

    @property
    def period(self) -> int:
        return self.stride or self.length


@dataclass(frozen=True)
class MixSettings:
    fresh: Scalar = setting(
        1.0,
        "Fraction of a batch that comes straight from the actors, with the rest from replay. "
        "Demonstrations are not counted.",
        least=0,
        most=1,
    )


@dataclass(frozen=True)
class ReplaySettings:
    capacity: int = setting(200_000, "Steps kept, over all learners (SB3's buffer_size).", least=1)
    min_fill: int = setting(5_000, "Steps stored before sampling (SB3's learning_starts).", least=0)
    ratio: Scalar = setting(
        4.0,
        "Replay ratio: steps replayed per environment step. Applies if mix.fresh is 0.",
        above=0,
    )
    alpha: Scalar = setting(0.9, "Prioritized replay's α; 0 samples uniformly.", least=0, most=1)
    beta: Scalar = setting(0.6, "Prioritized replay's importance-sampling β.", least=0, most=1)
    eta: Scalar = setting(
        0.9,
        "A segment's priority is eta × max + (1 − eta) × mean of its TD errors.",
        least=0,
        most=1,
    )
    newest_of: int = setting(
        1,
        "Each replayed segment is the newest of this many draws, which favours recent "
        "experience. 1 favours no age.",
        least=1,
        most=100,
    )
    save: bool = setting(True, "Save the replay buffer with the run, and reload it on a resume.")
    carry_over: bool = setting(
        False,
        "Keep training on the old replay buffer when you resume with a changed simulator, "
        "instead of starting an empty one. It applies to that one resume.",
        resume="unrelated",
    )
    prefill: str | None = setting(
        None,
        "A Minari dataset or `.npz` episodes to preload into replay; null starts empty.",
        path=True,
    )


@dataclass(frozen=True)
class GoalSettings:
    relabel: float | None = setting(
        0.0,
        "Hindsight experience replay (HER): relabelled steps to store for each real step; 0 is "
        "off. null is 4 if the simulator has `achieved_goal`, `desired_goal` and "
        "`compute_reward`, and otherwise 0.",
        least=0,
        most=100,
    )


@dataclass(frozen=True)
class DemoSettings:
    path: str | list[str] | None = setting(
        None,
        "Demonstrations: a CSV, Parquet or flat HDF5 table, a Minari dataset, `.npz` episodes, "
        "or a list of these.",
        path=True,
    )
    columns: dict = setting(
        {}, "The columns of a table, by role, as in {observation: [level, inflow], action: valve}."
    )
    ratio: Scalar = setting(
        0.0,
        "Average fraction of a batch that is demonstrations; 1 trains offline.",
        least=0,
        most=1,
    )
    limit: int | None = setting(None, "Use each dataset's first N episodes; null is all.", least=1)
    validation: float = setting(0.0, "Fraction of episodes kept for validation.", least=0, most=0.9)
    preprocessed: bool = setting(
        False,
        "Skip the check that the episodes were recorded with this run's env.wrappers and "
        "env.action_repeat.",
    )

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path or []


@dataclass(frozen=True)
class FilterSettings:
    max_age: int | None = setting(
        None,
        "Drop segments collected by a policy over this many updates old; null keeps all.",
        least=0,
    )
    max_kl: Scalar | None = setting(
        None,
        "Drop segments whose mean KL to the current policy exceeds this; null keeps all.",
        above=0,
    )
