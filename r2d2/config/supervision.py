"""The settings of how a run is evaluated, stopped, logged and saved."""

from dataclasses import dataclass

from r2d2.config.fields import setting


@dataclass(frozen=True)
class EvalSettings:
    every: int | None = setting(None, "Updates between evaluations; null is off.", least=1)
    episodes: int = setting(
        20, "Episodes in an evaluation: the window of eval_return.", least=1, most=1_000_000
    )
    greedy: bool = setting(False, "Take the best action, with no sampling and no ε.")
    env_kwargs: dict = setting({}, "Changes to env.kwargs for evaluation.")
    max_steps: int = setting(30_000, "Cut episodes that have no time limit here.", least=1)
    against: str | None = setting(
        None,
        "A game's opponent: self, random, a run or `file.py:name`; null is random for rivals.",
    )
    seed: int | None = setting(None, "Play the same episodes each time; null varies.", least=0)

    def opponent(self, competitive: bool) -> str | None:
        against = self.against or ("random" if competitive else "self")
        return None if against == "self" else against


@dataclass(frozen=True)
class StopSettings:
    env_steps: int | None = setting(None, "Stop after this many steps taken.", least=1)
    updates: int | None = setting(None, "Stop after this many updates.", least=1)
    episodes: int | None = setting(None, "Stop after this many episodes.", least=1)
    seconds: float | None = setting(None, "Stop after training for this long.", above=0)
    score: float | None = setting(None, "Stop at this return, once fresh episodes confirm it.")


@dataclass(frozen=True)
class LogSettings:
    every_seconds: float = setting(5.0, "Time between reports.", least=0)
    window: int = setting(100, "Episodes in the mean of train_return.", least=1)
    profile: int = setting(0, "Updates to trace for TensorBoard's profiler, once warm.", least=0)
    episodes: bool = setting(False, "Save each finished episode in the run's `episodes/`.")
    trackers: list[str] = setting([], "Where else metrics go.", choices=("mlflow", "wandb"))


@dataclass(frozen=True)
class CheckpointSettings:
    every_seconds: float = setting(300.0, "Time between checkpoints.", least=0)
    keep: int = setting(3, "How many of the newest to keep.", least=1)
    keep_every_hours: float | None = setting(
        6.0, "Keep one for good after each such span of training.", above=0
    )
    mirror: str | None = setting(None, "An fsspec URL that gets a copy of the run.", path=True)
    mirror_replay: bool = setting(True, "Copy replay there too.")
