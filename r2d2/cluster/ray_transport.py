"""Reaches actors through Ray, on this host or on others."""

from collections.abc import Sequence
from typing import Any

from r2d2.actor.supervisor import WorkerLost
from r2d2.cluster.ray_store import Store
from r2d2.cluster.workers import Worker, ray
from r2d2.envs.failures import Failure
from r2d2.pipeline.rollout import PolicyWeights
from r2d2.system.errors import InputError, RunError
from r2d2.system.group import Group


class RayWorker:
    def __init__(self, cpus: int) -> None:
        self.handle = ray.remote(num_cpus=cpus, scheduling_strategy="SPREAD")(Worker).remote()

    def ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self.handle, method).remote(*arguments)

    tell = ask

    def result(self, ticket: Any) -> Any:
        try:
            return ray.get(ticket)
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
        raise WorkerLost(cause)


class RayTransport:
    def __init__(self, shared: bool, workers: int, group: Group) -> None:
        """`shared` is true on the user's own cluster, where each of the `workers` takes a CPU."""
        if shared:
            _check_room(workers, group)
        self._shared, self.takes_weights = shared, not shared or group.rank == 0
        self._store = Store(self.takes_weights, group)
        self.store = self._store.handle

    def spawn(self, spare: bool = False) -> RayWorker:
        return RayWorker(int(self._shared and not spare))

    def share(self, values: Sequence[Any], evaluator: bool = False) -> list[Any]:
        return list(map(ray.put, values))

    def first_done(self, tickets: Sequence[Any], timeout: float) -> Any:
        return next(iter(ray.wait(list(tickets), timeout=timeout)[0]), None)

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        self._store.publish(weights, wait)

    def tend(self) -> list[Failure]:
        return self._store.tend()

    def dismiss(self, workers: Sequence[Any], tickets: Sequence[Any], seconds: float) -> None:
        for ticket in tickets:
            ray.cancel(ticket)  # Only those that have not begun.
        if closing := [worker.ask("close") for worker in workers]:
            ray.wait(closing, num_returns=len(closing), timeout=seconds)


def _check_room(wanted: int, group: Group) -> None:
    needed = sum(group.gather(wanted))
    free = group.broadcast(int(ray.available_resources().get("CPU", 0)))
    if needed > free:
        raise InputError(
            f"The actors and evaluator need {needed} CPUs, and the Ray cluster has {free} free. "
            "Add nodes or lower actors.count."
        )
