"""What the learner's loop needs of the run around it."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from r2d2.envs.streams import Outcome
from r2d2.loop.progress import Vote


class Hooks(Protocol):
    @property
    def signal(self) -> int | None: ...

    def asked_to_stop(self) -> bool: ...

    def called_off(self) -> bool:
        """Whether a callback has ended the run."""

    def updated(self) -> None: ...

    def report(self, record: dict[str, Any]) -> None: ...

    def saving(self) -> dict[str, float]:
        """This rank's part of the vote on a checkpoint that is under way."""

    def save(self, vote: Vote, begin: bool) -> None:
        """Takes that checkpoint further, and begins a new one if asked."""


class Scorer(Protocol):
    """Rank 0 offers it the weights, and it says when to pause and when to stop."""

    pauses_training: bool
    solved: bool

    def begin(self) -> None:
        """Before training, which may follow a conclusion."""

    def offer(
        self, outcomes: Sequence[Outcome], updates: int, settle: Callable[[], int]
    ) -> None: ...

    def conclude(self, updates: int, waiting: Callable[[], bool]) -> None: ...


class Intervals(NamedTuple):
    publish: int  # Updates. 0 is lock-step, which publishes after a skipped one too.
    report: float  # Seconds.
    checkpoint: float
    max_skips: int
    save_at_once: bool = False  # A first checkpoint does not wait for its time.
