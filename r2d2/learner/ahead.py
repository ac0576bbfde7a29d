"""Compiles the steps of a run's later stages while an earlier one trains."""

from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Generic, TypeVar

import tensorflow as tf

T = TypeVar("T")


class Ahead(Generic[T]):
    """One thing for each stage. One thread makes them, in the order in which they are begun."""

    def __init__(self, first: T, make: Callable[[int], T]) -> None:
        self.first = first
        self._make = make
        self._later: dict[int, Future[T]] = {}
        self._thread = ThreadPoolExecutor(1, "ahead")

    def begin(self, stage: int) -> None:
        if stage and stage not in self._later:
            self._later[stage] = self._thread.submit(self._make, stage)

    def __getitem__(self, stage: int) -> T:
        """Waits until it is made."""
        self.begin(stage)
        return self._later[stage].result() if stage else self.first

    def close(self) -> None:
        """It finishes all that was begun, as other ranks may be waiting in it."""
        self._thread.shutdown()


def rehearse(concrete: Any, variables: Iterable[Any], *arguments: Any) -> Any:
    """Calls a traced function that no one else uses yet, on copies of its variables.

    XLA compiles on the first call, and locks that call's variables meanwhile.
    """
    by_handle = {x.handle.ref(): x for x in [*variables, *concrete.variables]}
    captures = concrete.captured_inputs
    copies = {}
    for handle in (x for x in captures if x.ref() in by_handle):
        with tf.device(handle.device):
            copies[handle.ref()] = tf.Variable(tf.convert_to_tensor(by_handle[handle.ref()]))
    concrete.set_external_captures(
        [copies[x.ref()].handle if x.ref() in copies else x for x in captures]
    )
    try:
        return concrete(*arguments)
    finally:
        concrete.set_external_captures(captures)
