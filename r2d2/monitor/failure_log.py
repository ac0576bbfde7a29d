"""Tells the user of trouble that a run lives through, without flooding its log."""

from collections.abc import Iterable

from r2d2.messages import say
from r2d2.processes.supervisor import Failure

_ALWAYS_SHOWN = 20


class FailureLog:
    """A new cause is shown whole. After the first few, only every doubling of the count is."""

    def __init__(self) -> None:
        self._count = 0
        self._explained: set[str] = set()

    def add(self, failures: Iterable[Failure]) -> None:
        for failure in failures:
            self._count += 1
            if self._count <= _ALWAYS_SHOWN or self._count.bit_count() == 1:
                gist = failure.cause.splitlines()[-1]
                shown = gist if gist in self._explained else failure.cause
                self._explained.add(gist)
                say(f"{failure.part} failed and is restarted (restart {self._count}): {shown}")
