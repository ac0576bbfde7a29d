"""Ends this process when it is stuck in native code that has no timeout of its own."""

import contextlib
import math
import os
import threading
import time
from collections.abc import Iterator

from r2d2.messages import say

_TICK_SECONDS = 0.5


class Deadline:
    def __init__(self) -> None:
        self._due = math.inf
        self._message = ""
        threading.Thread(target=self._watch, name="deadline", daemon=True).start()

    def set(self, seconds: float, message: str) -> None:
        self._message = message
        self._due = time.monotonic() + seconds

    @contextlib.contextmanager
    def within(self, seconds: float, message: str) -> Iterator[None]:
        outer = self._message, self._due
        self.set(seconds, message)
        try:
            yield
        finally:
            self._message, self._due = outer

    def _watch(self) -> None:
        while time.monotonic() < self._due:
            time.sleep(_TICK_SECONDS)
        say(self._message)
        os._exit(1)
