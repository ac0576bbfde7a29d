"""The way to workers: `actor/pipes.py` on one host, or `cluster/ray_transport.py`."""

from collections.abc import Sequence
from typing import Any, Protocol

from r2d2.actor.remote import WorkerHandle
from r2d2.pipeline.rollout import PolicyWeights
from r2d2.processes.supervisor import Failure


class Transport(Protocol):
    takes_weights: bool
    store: Any  # What a `Host` gets its weights from.

    def spawn(self, spare: bool = False) -> WorkerHandle:
        """A `spare` one seldom works, and needs no core of its own."""

    def has_room(self) -> bool:
        """For a worker that is not spare."""

    def share(self, values: Sequence[Any], evaluator: bool = False) -> list[Any]:
        """What stands for each of these large values in a call."""

    def done(self, tickets: Sequence[Any], timeout: float) -> list[Any]:
        """Those with a result. It waits so long for one. Each is its worker's oldest."""

    def publish(self, weights: PolicyWeights, wait: bool) -> None: ...

    def tend(self) -> list[Failure]: ...

    def dismiss(self, workers: Sequence[Any], tickets: Sequence[Any], seconds: float) -> None:
        """Gives simulators so long to close properly."""
