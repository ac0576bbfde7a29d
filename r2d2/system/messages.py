"""What a run tells its user."""

import contextlib
import sys
from collections.abc import Iterator


def say(text: str) -> None:
    """Messages go to stderr, which leaves stdout to results."""
    with contextlib.suppress(OSError):  # A log on a full disk, or a terminal that has gone.
        print(text, file=sys.stderr, flush=True)


class Writes:
    """For files that training can go on without, as when the disk is full."""

    def __init__(self) -> None:
        self._failing: set[str] = set()

    @contextlib.contextmanager
    def to(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if what not in self._failing:
                say(f"Cannot write {what}: {error}. It will be tried again.")
            self._failing.add(what)
        else:
            self._failing.discard(what)
