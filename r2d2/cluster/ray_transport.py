"""Reaches actors through Ray, on this host or on others."""

from collections.abc import Sequence
from typing import Any

from r2d2.cluster.ray_store import Store
from r2d2.cluster.ray_worker import RayWorker, done, free
from r2d2.cluster.workers import Worker, ray
from r2d2.errors import InputError
from r2d2.pipeline.rollout import PolicyWeights
from r2d2.processes.supervisor import Failure
from r2d2.ranks.group import Group


class RayTransport:
    def __init__(self, shared: bool, group: Group) -> None:
        """`shared` is true on the user's own cluster, where each worker takes a CPU."""
        self._shared, self.takes_weights = shared, not shared or group.rank == 0
        self._store = Store(self.takes_weights, group)
        self.store = self._store.handle

    def spawn(self, spare: bool = False) -> RayWorker:
        return RayWorker(Worker, {"CPU": 1} if self._shared and not spare else None)

    def has_room(self) -> bool:
        return free("CPU") > 0

    def share(self, values: Sequence[Any], evaluator: bool = False) -> list[Any]:
        return list(map(ray.put, values))

    def done(self, tickets: Sequence[Any], timeout: float) -> list[Any]:
        return done(list(tickets), timeout)

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        self._store.publish(weights, wait)

    def tend(self) -> list[Failure]:
        return self._store.tend()

    def dismiss(self, workers: Sequence[Any], tickets: Sequence[Any], seconds: float) -> None:
        for ticket in tickets:
            ray.cancel(ticket)  # Only those that have not begun.
        if closing := [worker.ask("close") for worker in workers]:
            ray.wait(closing, num_returns=len(closing), timeout=seconds)


def check_room(wanted: int, group: Group) -> None:
    needed = sum(group.gather(wanted))
    room = group.broadcast(free("CPU"))
    if needed > room:
        raise InputError(
            f"The actors and evaluator need {needed} CPUs, and the Ray cluster has {room} free. "
            "Add nodes or lower actors.count."
        )
