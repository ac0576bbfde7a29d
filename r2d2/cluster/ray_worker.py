"""A worker process on Ray, and its reservation."""

import time
from typing import Any

from r2d2.actor.remote import WorkerLost
from r2d2.cluster.workers import ray
from r2d2.errors import InputError, RunError

_RESERVE_SECONDS = 3.0  # Ray grants a reservation well within this, if it has room.


class RayWorker:
    def __init__(
        self, kind: Any, needs: dict[str, int] | None = None, host: str | None = None
    ) -> None:
        """It either `needs` a CPU or a GPU, or has a `host`, or goes anywhere."""
        needs = needs or {}
        # Unlike an actor, a placement group tells a lack of room from a slow start.
        self._room = ray.util.placement_group([needs]) if needs else None
        strategy = on_host(host) if host else "SPREAD"
        if self._room:
            strategy = ray.util.scheduling_strategies.PlacementGroupSchedulingStrategy(self._room)
        self.handle = ray.remote(
            num_cpus=needs.get("CPU", 0),
            num_gpus=needs.get("GPU", 0),
            scheduling_strategy=strategy,
            runtime_env=kind.runtime_env,
            enable_task_events=False,  # They are for a dashboard, and cost time in each call.
        )(kind).remote()
        self._placed, self._asked_at = not needs, time.monotonic()

    def ask(self, method: str, *arguments: Any) -> Any:
        return getattr(self.handle, method).remote(*arguments)

    tell = ask

    def result(self, ticket: Any) -> Any:
        try:
            return ray.get(ticket)
        except ray.exceptions.RayTaskError as error:
            if isinstance(error.cause, InputError | RunError):
                raise error.cause from None
            raise WorkerLost(str(error)) from None
        except ray.exceptions.RayError as error:
            raise WorkerLost(f"{error}\nIts process died or its host was lost.") from None

    def waiting(self) -> bool:
        if self._placed or time.monotonic() - self._asked_at < _RESERVE_SECONDS:
            return False
        state = ray.util.placement_group_table(self._room)["state"]
        self._placed = state not in ("PENDING", "RESCHEDULING")  # The second: its host was lost.
        return not self._placed

    def close(self) -> None:
        ray.kill(self.handle)
        if self._room:
            ray.util.remove_placement_group(self._room)


def this_host() -> str:
    return ray.get_runtime_context().get_node_id()


def on_host(host: str) -> Any:
    """A mere preference would not do: Ray puts an actor that needs nothing on a random node."""
    return ray.util.scheduling_strategies.NodeAffinitySchedulingStrategy(host, soft=False)


def free(resource: str) -> int:
    return int(ray.available_resources().get(resource, 0))


def done(tickets: list[Any], timeout: float) -> list[Any]:
    """All that have a result. It waits so long for one."""
    ready = ray.wait(tickets, num_returns=len(tickets), timeout=0)[0]
    return ready or (ray.wait(tickets, timeout=timeout)[0] if timeout else [])
