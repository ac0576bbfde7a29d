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
        "Queue size in segments; null is one batch, or four for shuffle, which stays half full.",
        least=1,
        most=1_000_000,
    )


@dataclass(frozen=True)
class SequenceSettings:
    burn_in: int = setting(
        0,
        "Untrained steps that warm up the recurrent state.",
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
        None, "Steps between segment starts; null is sequence.length.", least=1, resume="replay"
    )
    stored_state: bool = setting(True, "Start segments from the actor's RNN state, not zeros.")

    @property
    def period(self) -> int:
        return self.stride or self.length


@dataclass(frozen=True)
class MixSettings:
    fresh: Scalar = setting(
        1.0, "Fraction of a batch that is new, not replayed, leaving demos aside.", least=0, most=1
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
    save: bool = setting(True, "Save the replay buffer with the run, and reload it on a resume.")
    carry_over: bool = setting(
        False,
        "On a resume with a changed simulator, train on its old replay, which is otherwise set "
        "aside. It holds for that resume alone.",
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
        "Steps stored with a goal that their episode reached (HER), for each real step; null is 4 "
        "if the simulator has `achieved_goal`, `desired_goal` and `compute_reward`, or else 0.",
        least=0,
        most=100,
    )


@dataclass(frozen=True)
class DemoSettings:
    path: str | list[str] | None = setting(
        None, "Demonstrations: a Minari dataset, `.npz` episodes, or a list of these.", path=True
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
        False, "Assume that the episodes were recorded with this run's wrappers and action repeat."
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
