"""What a run tells its user."""

import contextlib
import errno
import os
import sys
from collections.abc import Iterator
from typing import Any, TextIO

PATIENCE_SECONDS = 5.0  # Before the user is told what the run waits for.


class Forgiving:
    """A standard stream that may go away, as a terminal or the other end of a pipe does."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> None:
        try:
            if self._stream:
                print(text, end="", file=self._stream, flush=True)
        except ValueError:  # Closed.
            pass
        except OSError as error:
            if self._stream and error.errno in (errno.EPIPE, errno.EIO):
                _discard(self._stream)

    def flush(self) -> None:
        pass


def say(text: str) -> None:
    """Messages go to stderr, which leaves stdout to results."""
    Forgiving(sys.stderr).write(f"{text}\n")


def show(*parts: str, **layout: Any) -> None:
    """Prints a result. Its reader may have had enough, as `head` does."""
    try:
        print(*parts, **layout, flush=True)
    except BrokenPipeError:
        _discard(sys.stdout)


def _discard(stream: TextIO) -> None:
    with open(os.devnull, "w") as nowhere:  # Or every later print would raise too.
        os.dup2(nowhere.fileno(), stream.fileno())


class Writes:
    """For files that training can go on without, as when the disk is full."""

    def __init__(self) -> None:
        self.failing: set[str] = set()  # What the latest write has not reached.

    @contextlib.contextmanager
    def to(self, what: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if what not in self.failing:
                say(f"Cannot write {what}: {OSError(*error.args)}. It will be tried again.")
            self.failing.add(what)
        else:
            self.failing.discard(what)
