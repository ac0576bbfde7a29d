"""What the learner's loop needs of the run around it."""

from typing import Any, NamedTuple, Protocol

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


class Intervals(NamedTuple):
    publish: int  # Updates. 0 is lock-step, which publishes after a skipped one too.
    report: float  # Seconds.
    checkpoint: float
    max_skips: int
    save_at_once: bool = False  # A first checkpoint does not wait for its time.
