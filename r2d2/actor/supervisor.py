"""A worker process, and those that take its place when it fails."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from r2d2.envs.failures import BackOff, Failure


class WorkerLost(Exception):
    """The worker has failed. Its other calls are void."""


class WorkerHandle(Protocol):
    """Calls methods of a `Host` in another process, in order."""

    def tell(self, method: str, *arguments: Any) -> None: ...

    def ask(self, method: str, *arguments: Any) -> Any:
        """Gives a ticket for the result."""

    def result(self, ticket: Any) -> Any: ...

    def waiting(self) -> bool:
        """Whether it cannot start, as no host has room for it."""

    def end(self) -> None: ...


class Supervisor:
    """`spawn` starts a worker, given the number of those that came before it."""

    def __init__(
        self,
        name: str,
        spawn: Callable[[int], WorkerHandle],
        max_failures: int,
        failures: deque[Failure],
        counter: str = "actor_restarts",
    ) -> None:
        self.name, self._spawn, self._failures, self._spawned = name, spawn, failures, 0
        self.back_off = BackOff(name, counter, max_failures)
        self.borrows = False  # Its workers reserve no CPU.
        self._preparations: list[tuple[Any, ...]] = []
        self.worker: Any = None

    def present(self) -> bool:
        """Whether there is a worker. It starts the next one when that is due."""
        if self.worker is None and time.monotonic() >= self.back_off.due:
            self.worker, self._spawned = self._spawn(self._spawned), self._spawned + 1
            for call in self._preparations:
                self.worker.tell(*call)
        return self.worker is not None

    def prepare(self, *call: Any) -> None:
        """Makes the call on this worker and on each later one."""
        if self.worker:
            self.worker.tell(*call)
        self._preparations.append(call)

    def result(self, ticket: Any) -> Any:
        try:
            return self.worker.result(ticket)
        except WorkerLost as lost:
            self.lost(str(lost))
            raise

    def lost(self, cause: str) -> None:
        self.retire()
        self._failures.append(self.back_off.failed(cause))

    def borrow(self, borrows: bool = True) -> None:
        self.retire()
        self.borrows = borrows

    def retire(self) -> None:
        """Ends the worker. `present` starts the next."""
        worker, self.worker = self.worker, None
        if worker:
            worker.end()
