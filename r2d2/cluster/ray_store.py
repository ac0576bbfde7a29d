"""A rank's side of the parameter store."""

import time
from typing import Any

from r2d2.cluster.ray_worker import on_host, this_host
from r2d2.cluster.workers import ParameterStore, ray
from r2d2.pipeline.rollout import PolicyWeights
from r2d2.processes.supervisor import Failure
from r2d2.ranks.group import Group

_CHECK_SECONDS = 1.0


class Store:
    """Ranks hold the same weights, so one of them writes for all that share its Ray."""

    def __init__(self, writes: bool, group: Group) -> None:
        self._writes = writes
        if writes:
            here = on_host(this_host())
            remote = ray.remote(
                num_cpus=0, scheduling_strategy=here, max_restarts=-1, max_task_retries=-1
            )
            named = remote(ParameterStore).options(name="weights", enable_task_events=False)
            self.handle = named.remote()
        group.gather(None)
        if not writes:
            self.handle = ray.get_actor("weights")
        self._asked: Any = None
        self._life, self._checked = "", 0.0

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        self._newest = weights.version, [ray.put(weights)]
        done = self.handle.put.remote(*self._newest)
        if wait:
            self._life = ray.get(done)

    def tend(self) -> list[Failure]:
        """Writes the newest weights again now and then, as a restarted store has none."""
        if not self._life or time.monotonic() - self._checked < _CHECK_SECONDS:
            return []
        self._checked, before = time.monotonic(), self._life
        if self._asked is not None:
            if not ray.wait([self._asked], timeout=0)[0]:
                return []
            self._life = ray.get(self._asked)
        self._asked = self.handle.put.remote(*self._newest)
        failure = Failure("store_restarts", "The parameter store", "Its process died.")
        return [failure] * (self._life != before)
