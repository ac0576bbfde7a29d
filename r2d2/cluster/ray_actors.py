"""One rank's actors and its evaluator, on Ray. One that fails is replaced."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from r2d2.actor.actor import Actor, Assignment, Probe, make_actor
from r2d2.actor.evaluation import Evaluator
from r2d2.cluster.ray_store import Store
from r2d2.cluster.supervisor import Supervisor, WorkerLost
from r2d2.cluster.workers import Worker, ray
from r2d2.config.settings import ActorSettings
from r2d2.data.segment import SegmentSpec
from r2d2.envs.batch import Outcome
from r2d2.envs.failures import Failure
from r2d2.envs.payload import Payload
from r2d2.pipeline.rollout import PolicyWeights, Rollout
from r2d2.policy.graph import PolicyGraph
from r2d2.system import seeds
from r2d2.system.errors import InputError
from r2d2.system.group import Group
from r2d2.system.local_code import LocalCode
from r2d2.system.machine import Gpu

_CLOSE_SECONDS = 10


class RayActors:
    """The reader's thread calls `next_rollout`, and the learner's thread all the rest."""

    def __init__(
        self,
        settings: ActorSettings,
        shared: bool,
        assignments: Sequence[Assignment],
        make_evaluator: Callable[[], Evaluator] | None,
        group: Group,
    ) -> None:
        """`shared` is true on the user's own cluster."""
        self._credits, self._lockstep = settings.credits, settings.lockstep
        env, gpu = assignments[0].env, assignments[0].gpu
        if shared:
            _check_room(len(assignments) + bool(make_evaluator), group)
        remote = ray.remote(num_cpus=int(shared), scheduling_strategy="SPREAD")(Worker)
        self._failures: deque[Failure] = deque()
        code = LocalCode.collect()  # Once, as the user may edit the files during the run.

        def supervised(
            name: str, maker: Callable[[int], Callable[[], Any]], gpu: Gpu | None = None
        ) -> Supervisor:
            def spawn(restarts: int) -> Any:
                worker = remote.remote()
                payload = Payload.of((maker(restarts), env), env.id, code)
                worker.build.remote(payload, gpu)
                return worker

            return Supervisor(name, spawn, env.max_failures, self._failures)

        self._actors = [
            supervised(f"Actor {assignment.indices[0]}", partial(_actor_maker, assignment), gpu)
            for assignment in assignments
        ]
        self._evaluator = (
            supervised("The evaluator", lambda _: make_evaluator) if make_evaluator else None
        )
        self._workers = [*self._actors, *filter(None, [self._evaluator])]
        self.takes_weights = not shared or group.rank == 0
        self._store = Store(self.takes_weights, group)
        self._pending: dict[Any, Supervisor] = {}
        self._evaluation: Any = None
        # In lock-step, each publication lets each actor make one rollout with those weights.
        self._least_version, self._turns = 0, set[Supervisor]()
        self._published = threading.Event()

    def probe(self, rows: int) -> Probe:
        return self._actors[0].call_until_done(lambda worker: worker.call.remote("probe", rows))

    def start(self, graph: PolicyGraph, spec: SegmentSpec) -> None:
        shared = ray.put(graph)
        for actor in self._actors:
            actor.prepare(lambda worker: worker.call.remote("start", shared, spec))
        if self._evaluator:
            self._evaluator.prepare(lambda worker: worker.call.remote("start", shared))

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        self._store.publish(weights, wait)

    def expect(self, version: int, wait: bool) -> None:
        for worker in self._workers if wait else []:
            worker.call_until_done(lambda worker: worker.ready.remote())
        if self._lockstep:
            self._least_version = version
            self._turns.update(self._actors)
            self._published.set()

    def next_rollout(self, timeout: float) -> Rollout | None:
        self._published.clear()
        self._ask()
        if not self._pending:
            self._published.wait(timeout)
            return None
        ready, _ = ray.wait(list(self._pending), timeout=timeout)  # The oldest that is done.
        if not ready:
            return None
        actor = self._pending.pop(ready[0])
        try:
            rollout = actor.result(ready[0])
        except WorkerLost:
            self._pending = {ref: own for ref, own in self._pending.items() if own is not actor}
            self._turns.add(actor)
            return None
        actor.back_off.worked(rollout.segments["valid"].size, bool(rollout.outcomes))
        self._failures.extend(rollout.failures)
        return rollout

    def _ask(self) -> None:
        owing = list(self._pending.values())
        for actor in filter(Supervisor.present, self._actors):
            wanted = actor in self._turns if self._lockstep else self._credits - owing.count(actor)
            for _ in range(wanted):
                self._turns.discard(actor)
                asked = actor.handle.rollout.remote(self._store.handle, self._least_version)
                self._pending[asked] = actor

    def begin_evaluation(self, weights: np.ndarray, seed: int) -> None:
        self._to_evaluate = weights, seed

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        evaluator = self._evaluator
        assert evaluator
        if self._evaluation is None and evaluator.present():
            self._evaluation = evaluator.handle.call.remote("run", *self._to_evaluate)
        if self._evaluation is None or not ray.wait([self._evaluation], timeout=timeout)[0]:
            return None
        done, self._evaluation = self._evaluation, None
        try:
            outcomes, failures = evaluator.result(done)
        except WorkerLost:
            weights, seed = self._to_evaluate  # The same episodes might fail in the same way.
            self._to_evaluate = weights, seeds.derive(seed, "restart")
            return None
        evaluator.back_off.worked(0, True)
        self._failures.extend(failures)
        return outcomes

    def failures(self) -> list[Failure]:
        return [self._failures.popleft() for _ in range(len(self._failures))] + self._store.tend()

    def close(self) -> None:
        """Gives simulators time to close properly. They are ended in any case."""
        for reference in list(self._pending):
            ray.cancel(reference)  # Only those that have not begun.
        handles = [worker.handle for worker in self._workers if worker.handle]
        if closing := [handle.close.remote() for handle in handles]:
            ray.wait(closing, num_returns=len(closing), timeout=_CLOSE_SECONDS)


def _actor_maker(assignment: Assignment, restarts: int) -> Callable[[], Actor]:
    return partial(make_actor, assignment.after(restarts))


def _check_room(wanted: int, group: Group) -> None:
    needed = sum(group.gather(wanted))
    free = group.broadcast(int(ray.available_resources().get("CPU", 0)))
    if needed > free:
        raise InputError(
            f"The actors and evaluator need {needed} CPUs, and the Ray cluster has {free} free. "
            "Add nodes or lower actors.count."
        )
