"""The learners of a run, as one of them sees them."""

import contextlib
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from r2d2.errors import InputError

T = TypeVar("T")


class Group:
    """A single learner. `cluster.horovod_group` overrides the collectives for many."""

    rank, size = 0, 1
    local_rank, local_size = 0, 1  # Among the ranks of this host.
    host = ""  # The same for ranks that share a host.
    backend, nccl = "none", False

    def together(self) -> contextlib.AbstractContextManager[None]:
        """Turns the loss of another rank into a RunError."""
        return contextlib.nullcontext()

    def bounded(self, patient: bool = False) -> contextlib.AbstractContextManager[None]:
        """For work that all ranks do at once, and that a lost one could hold up for ever.

        A `patient` wait is for ranks that may be busy with a simulator, a callback or a disk.
        """
        return contextlib.nullcontext()

    def sum(self, values: np.ndarray) -> np.ndarray:
        return values

    def sum_tensor(self, tensor: Any, name: str | None = None) -> Any:
        """For use inside a `tf.function`. Sums that run at the same time need different names."""
        return tensor

    def broadcast(self, value: T) -> T:
        """Rank 0's value."""
        return value

    def gather(self, value: T) -> list[T]:
        """Every rank's value."""
        return [value]

    def from_first(self, work: Callable[[], T]) -> T:
        """Does the work on rank 0, and gives all ranks its result or its InputError."""
        result: Any = None
        try:
            result = work() if self.rank == 0 else None
        except InputError as error:
            result = error
        result = self.broadcast(result)
        if isinstance(result, InputError):
            raise result
        return result

    def share(self, total: int) -> int:
        """This rank's part of a total. The parts differ by one at most."""
        return len(range(self.rank, total, self.size))
