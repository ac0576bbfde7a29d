"""The settings of how a run is evaluated, stopped, logged and saved."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.fields import setting


@dataclass(frozen=True)
class EvalSettings:
    every: int | None = setting(
        None,
        "Updates between evaluations. null means no periodic evaluation, except with env.tasks, "
        "scheduled env.controls or a competitive game, which get an interval automatically.",
        least=1,
        traced=True,
    )
    at_end: bool = setting(True, "Evaluate the final weights when the run ends.", traced=True)
    episodes: int = setting(
        20, "Episodes averaged in eval_return (SB3's n_eval_episodes).", least=1, most=1_000_000
    )
    greedy: bool = setting(
        False, "Take the best action, with no sampling and no ε (SB3's deterministic).", scored=True
    )
    env_kwargs: dict = setting(
        {}, "Changes to env.kwargs for evaluation.", scored=True, private=True
    )
    max_steps: int = setting(
        30_000, "Step limit for evaluation episodes that have no time limit.", least=1, scored=True
    )
    against: str | None = setting(
        None,
        "The opponent in evaluation games: self, random, a run's folder or a script as "
        "`file.py:name`. null is random in a competitive game, and otherwise self.",
        scored=True,
    )
    seed: int | None = setting(
        None, "Seed to repeat the same evaluation episodes; null varies them.", least=0, scored=True
    )

    def opponent(self, competitive: bool) -> str | None:
        against = self.against or ("random" if competitive else "self")
        return None if against == "self" else against


@dataclass(frozen=True)
class StopSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    env_steps: int | None = setting(
        None,
        "Stop after this many environment steps (SB3's total_timesteps); null is no limit.",
        least=1,
    )
    updates: int | None = setting(None, "Stop after this many updates; null is no limit.", least=1)
    episodes: int | None = setting(
        None, "Stop after this many episodes; null is no limit.", least=1
    )
    seconds: float | None = setting(None, "Seconds to train for; null is no limit.", above=0)
    score: float | None = setting(
        None, "Stop at this mean return, once a new evaluation confirms it; null is no target."
    )

    def describe(self) -> str:
        limits = [f"stop.{name}={x:,.10g}" for name, x in vars(self).items() if x is not None]
        return f"It trains until {' or '.join(limits) or 'it is stopped'}."


@dataclass(frozen=True)
class LogSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    every_seconds: float = setting(5.0, "Seconds between reports of metrics.", least=0)
    window: int = setting(
        100,
        "Episodes averaged in train_return (SB3's stats_window_size). In a run that widens, it "
        "grows as the environments do.",
        least=1,
    )
    profile: int = setting(0, "Updates to profile for TensorBoard, after a warm-up.", least=0)
    episodes: bool = setting(False, "Save each finished episode in the run's `episodes/`.")
    trackers: list[str] = setting([], "Experiment trackers to log to.", choices=("mlflow", "wandb"))


@dataclass(frozen=True)
class CheckpointSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    every_seconds: float = setting(300.0, "Seconds between checkpoints.", least=0)
    keep: int = setting(3, "How many of the newest checkpoints to keep.", least=1)
    keep_every_hours: float | None = setting(
        6.0, "Also keep one checkpoint permanently per this many hours; null does not.", above=0
    )
    mirror: str | None = setting(
        None, "An fsspec URL, such as `s3://…`, to copy the run to; null makes no copy.", path=True
    )
    mirror_replay: bool = setting(True, "Copy the replay buffer to the mirror too.")
