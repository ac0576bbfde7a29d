"""A Ray worker, and those that take its place when it fails."""

import time
from collections import deque
from collections.abc import Callable
from typing import Any

from r2d2.cluster.workers import ray
from r2d2.envs.failures import BackOff, Failure
from r2d2.system.errors import InputError, RunError

Call = Callable[[Any], Any]  # From a worker's handle to the reference of a result.


class WorkerLost(Exception):
    """The worker has failed, and will be replaced. Its other calls are void."""


class Supervisor:
    """`spawn` starts a worker, given the number of those that came before it."""

    def __init__(
        self, name: str, spawn: Callable[[int], Any], max_failures: int, failures: deque[Failure]
    ) -> None:
        self._spawn, self._failures, self._spawned = spawn, failures, 0
        self.back_off = BackOff(name, "actor_restarts", max_failures)
        self._preparations: list[Call] = []
        self.handle: Any = None
        self.present()

    def present(self) -> bool:
        """Whether there is a worker. It starts the next one when that is due."""
        if self.handle is None and time.monotonic() >= self.back_off.due:
            self.handle, self._spawned = self._spawn(self._spawned), self._spawned + 1
            for call in self._preparations:
                call(self.handle)
        return self.handle is not None

    def prepare(self, call: Call) -> None:
        """Makes the call on this worker and on each later one."""
        if self.present():
            call(self.handle)
        self._preparations.append(call)

    def result(self, reference: Any) -> Any:
        try:
            return ray.get(reference)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError | RunError):
                raise error.cause from None
            cause = str(error)
        except ray.exceptions.RayError as error:
            cause = (
                f"{error}\nIts process died or its host was lost. On a cluster, the next one "
                "waits for a free CPU."
            )
        ray.kill(self.handle)
        self.handle = None
        self._failures.append(self.back_off.failed(cause))
        raise WorkerLost

    def call_until_done(self, call: Call) -> Any:
        """Waits for the result, from however many workers it takes."""
        while True:
            self.back_off.wait()
            try:
                if self.present():
                    return self.result(call(self.handle))
            except WorkerLost:
                continue
