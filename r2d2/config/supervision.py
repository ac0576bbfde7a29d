"""The settings of how a run is evaluated, stopped, logged and saved."""

from dataclasses import dataclass
from typing import Any, ClassVar

from r2d2.config.fields import setting


@dataclass(frozen=True)
class EvalSettings:
    every: int | None = setting(
        None,
        "Updates between evaluations; with null there are none until the end.",
        least=1,
        traced=True,
    )
    at_end: bool = setting(True, "Evaluate the final weights when the run ends.", traced=True)
    episodes: int = setting(
        20, "Episodes in an evaluation: the window of eval_return.", least=1, most=1_000_000
    )
    greedy: bool = setting(False, "Take the best action, with no sampling and no ε.", scored=True)
    env_kwargs: dict = setting(
        {}, "Changes to env.kwargs for evaluation.", scored=True, private=True
    )
    max_steps: int = setting(
        30_000, "Cut episodes that have no time limit here.", least=1, scored=True
    )
    against: str | None = setting(
        None,
        "A game's opponent: self, random, a run or `file.py:name`; null is random for rivals.",
        scored=True,
    )
    seed: int | None = setting(
        None, "Play the same episodes each time; null varies.", least=0, scored=True
    )

    def opponent(self, competitive: bool) -> str | None:
        against = self.against or ("random" if competitive else "self")
        return None if against == "self" else against


@dataclass(frozen=True)
class StopSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    env_steps: int | None = setting(None, "Stop after this many steps taken.", least=1)
    updates: int | None = setting(None, "Stop after this many updates.", least=1)
    episodes: int | None = setting(None, "Stop after this many episodes.", least=1)
    seconds: float | None = setting(None, "Stop after training for this long.", above=0)
    score: float | None = setting(None, "Stop at this return, once fresh episodes confirm it.")


@dataclass(frozen=True)
class LogSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    every_seconds: float = setting(5.0, "Time between reports.", least=0)
    window: int = setting(100, "Episodes in the mean of train_return.", least=1)
    profile: int = setting(0, "Updates to trace for TensorBoard's profiler, once warm.", least=0)
    episodes: bool = setting(False, "Save each finished episode in the run's `episodes/`.")
    trackers: list[str] = setting([], "Where else metrics go.", choices=("mlflow", "wandb"))


@dataclass(frozen=True)
class CheckpointSettings:
    rules: ClassVar[dict[str, Any]] = {"resume": "unrelated"}

    every_seconds: float = setting(300.0, "Time between checkpoints.", least=0)
    keep: int = setting(3, "How many of the newest to keep.", least=1)
    keep_every_hours: float | None = setting(
        6.0, "Keep one for good after each such span of training.", above=0
    )
    mirror: str | None = setting(None, "An fsspec URL that gets a copy of the run.", path=True)
    mirror_replay: bool = setting(True, "Copy replay there too.")
