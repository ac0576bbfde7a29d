"""A worker process, and those that take its place when it fails."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from r2d2.envs.failures import BackOff, Failure


class WorkerLost(Exception):
    """The worker has failed and is ended. Its other calls are void."""


class Worker(Protocol):
    """Calls methods of a `Host` in another process, in order."""

    def tell(self, method: str, *arguments: Any) -> None: ...

    def ask(self, method: str, *arguments: Any) -> Any:
        """Gives a ticket for the result."""

    def result(self, ticket: Any) -> Any: ...


class Supervisor:
    """`spawn` starts a worker, given the number of those that came before it."""

    def __init__(
        self, name: str, spawn: Callable[[int], Worker], max_failures: int, failures: deque[Failure]
    ) -> None:
        self._spawn, self._failures, self._spawned = spawn, failures, 0
        self.back_off = BackOff(name, "actor_restarts", max_failures)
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
            self.worker = None
            self._failures.append(self.back_off.failed(str(lost)))
            raise

    def call_until_done(self, *call: Any) -> Any:
        """Waits for the result, from however many workers it takes."""
        while True:
            self.back_off.wait()
            try:
                if self.present():
                    return self.result(self.worker.ask(*call))
            except WorkerLost:
                continue
