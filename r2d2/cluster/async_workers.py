"""The processes of an asynchronous run: where each is put, and whether it is ready for work."""

import math
import time
from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from r2d2.actor.remote import Remote, WorkerLost
from r2d2.cluster.ray_worker import RayWorker, done, free, this_host
from r2d2.cluster.workers import Learner, OptimizerStore, ray
from r2d2.config.layout import LearnerSettings
from r2d2.devices.machine import Gpu
from r2d2.envs.hosts.payload import Payload
from r2d2.errors import InputError
from r2d2.processes.supervisor import Failure, Role


class Size(NamedTuple):
    learners: int
    on_gpus: bool
    together: int  # Learners on one host.


def size_up(settings: LearnerSettings, resumed: bool) -> Size:
    """A `resumed` run goes on with the GPUs that are left."""
    gpus = 0 if settings.device == "cpu" else int(ray.cluster_resources().get("GPU", 0))
    room = free("GPU")
    count = settings.count or (max(room, 1) if gpus else 2)
    if settings.device == "gpu" and not gpus:
        raise InputError("learner.device is gpu, but Ray has none. Or set learner.device=cpu.")
    if gpus and count > room and not (resumed and room):
        raise InputError(
            f"Each of the {count} learners needs a GPU, and Ray has {room} free. Lower "
            "learner.count, or set learner.device=cpu."
        )
    return Size(count, gpus > 0, math.ceil(count / len(_hosts())))


def _hosts() -> dict[str, float]:
    """The CPUs of each."""
    return {x["NodeID"]: x["Resources"].get("CPU", 0) for x in ray.nodes() if x["Alive"]}


class AsyncWorker(Remote):
    """It has one call under way at most. The first of each life waits for it to be built."""

    ticket: Any = None
    built = False
    deadline = math.inf

    @property
    def idle(self) -> bool:
        return self.built and self.ticket is None

    def tend(self) -> None:
        if not self.built and self.ticket is None and self.present():
            self.ticket = self.worker.ask("ready")

    def begin(self, seconds: float, *call: Any) -> None:
        self.ticket, self.deadline = self.worker.ask("call", *call), time.monotonic() + seconds

    def take(self) -> Any:
        """The result, which must be there. None if the worker is lost."""
        ticket, self.ticket, self.deadline, self.built = self.ticket, None, math.inf, False
        try:
            result = self.result(ticket)
        except WorkerLost:
            return None
        self.built = True
        return result

    def give_up(self) -> None:
        self.ticket, self.deadline, self.built = None, math.inf, False
        self.lost("It did not answer within learner.update_timeout.")


class AsyncWorkers:
    def __init__(
        self,
        count: int,
        on_gpus: bool,
        max_failures: int,
        store: Callable[[int], Payload],
        learner: Callable[[int, int], Payload],
    ) -> None:
        """The payloads are made from a learner's index, and from the restarts so far."""
        self._on_gpus = on_gpus
        self._places: dict[int, str] = {}  # The host of each learner without a GPU.
        role = Role("The store", "store_restarts", max_failures)
        self.store = AsyncWorker(role, partial(self._spawn_store, store))
        self.learners = []
        for index in range(count):
            role = Role(f"Learner {index}", "learner_restarts", max_failures)
            self.learners.append(AsyncWorker(role, partial(self._spawn_learner, learner, index)))
        self.members = [self.store, *self.learners]
        for own in self.members:
            own.tend()

    def done(self, timeout: float) -> list[AsyncWorker]:
        """Those with a result to take. It waits so long for the first."""
        for member in self.members:
            member.tend()
        busy = {member.ticket: member for member in self.members if member.ticket is not None}
        if not busy:
            time.sleep(timeout)
        return [busy[ticket] for ticket in done(list(busy), timeout)] if busy else []

    def failures(self) -> list[Failure]:
        return [failure for member in self.members for failure in member.failures()]

    def close(self) -> None:
        for member in self.members:
            member.retire()

    def _spawn_store(self, payload: Callable[[int], Payload], restarts: int) -> RayWorker:
        worker = RayWorker(OptimizerStore, host=this_host())
        worker.tell("build", payload(restarts), None)
        return worker

    def _spawn_learner(
        self, payload: Callable[[int, int], Payload], index: int, restarts: int
    ) -> RayWorker:
        """Without a GPU it reserves nothing, so that actors cannot leave it without room."""
        if self._on_gpus:
            worker = RayWorker(Learner, {"GPU": 1})
        else:
            self._places.pop(index, None)
            hosts, taken = _hosts(), Counter(self._places.values())
            self._places[index] = min(hosts, key=lambda host: (taken[host], -hosts[host]))
            worker = RayWorker(Learner, host=self._places[index])
        worker.tell("build", payload(index, restarts), Gpu(0, False) if self._on_gpus else None)
        return worker
