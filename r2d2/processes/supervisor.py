"""Keeps one worker going: it replaces one that fails, backs off, and at last gives up.

Simulators, actors, evaluators, asynchronous learners and the run's own Ray are all such workers.
"""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, NamedTuple

from r2d2.errors import RunError

_FIRST_DELAY = 0.05
_LONGEST_DELAY = 60.0
# A worker that took this many steps has recovered, even if no episode has ended.
HEALTHY_STEPS = 10_000


class Role(NamedTuple):
    name: str  # As messages have it.
    counter: str  # env_restarts, actor_restarts, store_restarts or learner_restarts.
    max_failures: int  # In a row.


class Failure(NamedTuple):
    counter: str
    part: str
    cause: str


class GaveUp(RunError):
    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class Supervisor:
    """Each failure in a row doubles the least time between two starts."""

    def __init__(self, role: Role, make: Callable[[int], Any]) -> None:
        """`make` gets the number of workers before this one. A worker has a `close` method."""
        self.role = role
        self.worker: Any = None
        self.due = time.monotonic()  # Of the latest start, or of the next one after a failure.
        self._make = make
        self._made = 0
        self._failures: deque[Failure] = deque()
        self._in_a_row = 0
        self._steps = 0

    def start(self) -> None:
        self.worker = self._make(self._made)
        self._made += 1

    def present(self) -> bool:
        """Whether there is a worker. It starts the next one when that is due."""
        if self.worker is None and time.monotonic() >= self.due:
            self.start()
        return self.worker is not None

    def wait(self) -> None:
        """Until the next start is due."""
        time.sleep(max(0.0, self.due - time.monotonic()))

    def worked(self, steps: int = 0, recovered: bool = False) -> None:
        """A worker has `recovered` when it has done a whole piece of work, such as an episode."""
        self._steps += steps
        if recovered or self._steps >= HEALTHY_STEPS:
            self._in_a_row = 0

    def lost(self, cause: str) -> None:
        """Ends a worker that has failed. It raises GaveUp if too many have."""
        self.retire()
        cause = cause.strip()
        self._in_a_row += 1
        self._steps = 0
        if self._in_a_row >= self.role.max_failures:
            raise GaveUp(
                f"{cause}\n{self.role.name} failed {self._in_a_row} times in a row. Fix the cause "
                "above, or raise env.max_failures, and resume.",
                cause,
            )
        delay = min(_FIRST_DELAY * 2 ** min(self._in_a_row - 1, 20), _LONGEST_DELAY)
        self.due = max(time.monotonic(), self.due + delay)
        self._failures.append(Failure(self.role.counter, self.role.name, cause))

    def retire(self) -> None:
        """Ends the worker, which has not failed."""
        worker = self.worker
        self.worker = None
        if worker is not None:
            worker.close()

    def failures(self) -> list[Failure]:
        """Those since the last call. Another thread may be adding one."""
        return [self._failures.popleft() for _ in range(len(self._failures))]
