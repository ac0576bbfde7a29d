"""Calls to a supervised worker that lives in another process."""

from collections.abc import Callable
from typing import Any, Protocol

from r2d2.processes.supervisor import Role, Supervisor


class WorkerLost(Exception):
    """The worker has failed. Its other calls are void."""


class WorkerHandle(Protocol):
    """Calls methods of an `ActorHost` in another process, in order."""

    def tell(self, method: str, *arguments: Any) -> None: ...

    def ask(self, method: str, *arguments: Any) -> Any:
        """Gives a ticket for the result."""

    def result(self, ticket: Any) -> Any: ...

    def waiting(self) -> bool:
        """Whether it cannot start, as no host has room for it."""

    def close(self) -> None: ...


class Remote(Supervisor):
    def __init__(self, role: Role, make: Callable[[int], WorkerHandle]) -> None:
        super().__init__(role, make)
        self.borrows = False  # Its workers reserve no CPU.
        self._preparations: list[tuple[Any, ...]] = []

    def start(self) -> None:
        super().start()
        for call in self._preparations:
            self.worker.tell(*call)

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

    def borrow(self, borrows: bool = True) -> None:
        self.retire()
        self.borrows = borrows
