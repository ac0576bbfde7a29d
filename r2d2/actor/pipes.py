"""Reaches actors on this host without Ray: weights by shared memory, and the rest by pipes."""

import contextlib
import itertools
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import Connection, wait
from multiprocessing.reduction import recv_handle, send_handle
from typing import Any, NamedTuple

from r2d2.actor.host import ActorHost
from r2d2.actor.remote import WorkerLost
from r2d2.errors import InputError, RunError
from r2d2.pipeline.rollout import PolicyWeights
from r2d2.policy.runtime import import_onnxruntime
from r2d2.processes.kept import KeptProcess
from r2d2.processes.shared import SharedValue
from r2d2.processes.supervisor import Failure


class _Shared(NamedTuple):
    """Stands in a request for what would fill the pipe while the worker is not reading."""

    place: int  # Among the shared values.
    item: int | None  # In its tuple. None is the SharedValue itself.


class _Line:
    """Stands in a request for a connection."""


_WEIGHTS, _FOR_ACTORS, _FOR_EVALUATOR = range(3)


class PipeWorker:
    def __init__(self, shared: Sequence[SharedValue]) -> None:
        self.process = KeptProcess(__name__, *(value.descriptor for value in shared))
        self._numbers = itertools.count()

    def tell(self, method: str, *arguments: Any) -> None:
        self.process.send((method, arguments, False))

    def ask(self, method: str, *arguments: Any) -> tuple["PipeWorker", int]:
        self.process.send((method, arguments, True))
        return self, next(self._numbers)

    def infer_through(self, line: Connection) -> None:
        """Hands it the line, whose descriptor follows the call."""
        self.tell("call", "infer_through", _Line())
        with line, contextlib.suppress(OSError):  # It has died, which the next read shows.
            send_handle(self.process.line, line.fileno(), 0)

    def result(self, ticket: Any) -> Any:
        """Results come in the order in which they were asked for."""
        try:
            reply = self.process.line.recv()
        except (EOFError, OSError):
            raise WorkerLost(self.process.close() or "Its process ended.") from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def waiting(self) -> bool:
        return False

    def close(self) -> None:
        self.process.close()


class Pipes:
    takes_weights = True

    def __init__(self, ahead: int) -> None:
        """`ahead` processes start at once, and load their libraries while TensorFlow loads."""
        self._shared = [SharedValue() for _ in range(3)]
        self._spare = [PipeWorker(self._shared) for _ in range(ahead)]
        self.store = _Shared(_WEIGHTS, None)

    def spawn(self, spare: bool = False) -> PipeWorker:
        return self._spare.pop() if self._spare else PipeWorker(self._shared)

    def has_room(self) -> bool:
        return True

    def share(self, values: Sequence[Any], evaluator: bool = False) -> list[Any]:
        place = _FOR_EVALUATOR if evaluator else _FOR_ACTORS
        self._shared[place].write(0, tuple(values))
        return [_Shared(place, index) for index in range(len(values))]

    def done(self, tickets: Sequence[Any], timeout: float) -> list[Any]:
        ready = wait({worker.process.line for worker, _ in tickets}, timeout)
        return [ticket for ticket in tickets if ticket[0].process.line in ready]

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        self._shared[_WEIGHTS].write(weights.version, weights)

    def tend(self) -> list[Failure]:
        return []

    def dismiss(self, workers: Sequence[Any], tickets: Sequence[Any], seconds: float) -> None:
        for worker in workers:
            worker.process.line.close()
        deadline = time.monotonic() + seconds
        for worker in workers:
            worker.process.close(deadline)

    def close(self) -> None:
        self.dismiss(self._spare, [], 0)
        for value in self._shared:
            value.close()


def serve(line: Connection, notes: int, *descriptors: int) -> None:
    """A worker's program. It closes its simulators when the line closes."""
    import_onnxruntime()
    host = ActorHost()
    shared = list(map(SharedValue, descriptors))
    host.notes = notes

    def fetched(x: Any) -> Any:
        if isinstance(x, _Line):
            return Connection(recv_handle(line))
        if not isinstance(x, _Shared):
            return x
        return shared[x.place] if x.item is None else shared[x.place].newer_than(-1)[x.item]

    try:
        while True:
            method, arguments, asked = line.recv()
            try:
                reply = getattr(host, method)(*map(fetched, arguments))
            except (InputError, RunError) as error:  # A restart would not mend it.
                reply = error
            except Exception:
                reply = WorkerLost(traceback.format_exc())
            if asked:
                line.send(reply)
    except (EOFError, OSError):
        host.close()
