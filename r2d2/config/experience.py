"""The settings of what a batch is made from: segments, queue, replay and demonstrations."""

from dataclasses import dataclass

from r2d2.config.fields import setting
from r2d2.config.schedule import Scalar


@dataclass(frozen=True)
class QueueSettings:
    kind: str = setting("fifo", "The order in which segments leave.", choices=("fifo", "shuffle"))
    capacity: int | None = setting(
        None,
        "Segments; null is one batch, or four for shuffle, which keeps half.",
        least=1,
        most=1_000_000,
    )


@dataclass(frozen=True)
class SequenceSettings:
    burn_in: int = setting(
        0, "Steps that only warm up the recurrent state.", least=0, most=20_000, resume="replay"
    )
    length: int = setting(
        20,
        "Trained steps in a segment. With the attention core, the default rises to its window, "
        "up to 64.",
        least=1,
        most=20_000,
        resume="replay",
    )
    stride: int | None = setting(
        None, "Steps between segments; null is the length.", least=1, resume="replay"
    )
    stored_state: bool = setting(True, "Start a segment from the actor's state, not from zero.")

    @property
    def period(self) -> int:
        return self.stride or self.length


@dataclass(frozen=True)
class MixSettings:
    fresh: Scalar = setting(
        1.0, "Of the segments that are not demonstrations, the share not replayed.", least=0, most=1
    )


@dataclass(frozen=True)
class ReplaySettings:
    capacity: int = setting(200_000, "Steps kept, over all ranks.", least=1)
    min_fill: int = setting(5_000, "Steps in replay before it is sampled.", least=0)
    ratio: Scalar = setting(
        4.0, "Steps replayed for each step taken, where mix.fresh is 0.", above=0
    )
    alpha: Scalar = setting(0.9, "Exponent of priorities; 0 samples evenly.", least=0, most=1)
    beta: Scalar = setting(0.6, "Exponent of importance weights.", least=0, most=1)
    eta: Scalar = setting(
        0.9, "A priority is eta × max + (1 − eta) × mean of the errors.", least=0, most=1
    )
    save: bool = setting(True, "Keep a copy in the run's folder, and read it on a resume.")
    prefill: str | None = setting(None, "Episodes to put in replay at the start.", path=True)


@dataclass(frozen=True)
class DemoSettings:
    path: str | list[str] | None = setting(
        None, "A Minari dataset or `.npz` episodes, or a list of such.", path=True
    )
    ratio: Scalar = setting(
        0.0, "A segment's chance of being a demonstration; 1 trains offline.", least=0, most=1
    )
    limit: int | None = setting(None, "Use only the first N episodes of each.", least=1)
    validation: float = setting(0.0, "Share of episodes held out to validate.", least=0, most=0.9)
    preprocessed: bool = setting(
        False, "Vouch that the episodes had this run's wrappers and action repeat."
    )

    @property
    def paths(self) -> list[str]:
        return [self.path] if isinstance(self.path, str) else self.path or []


@dataclass(frozen=True)
class FilterSettings:
    max_age: int | None = setting(None, "Drop segments made more updates ago than this.", least=0)
    max_kl: Scalar | None = setting(
        None, "Drop segments whose policy is further than this from today's, per step.", above=0
    )
