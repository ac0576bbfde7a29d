"""One rank's actors and its evaluator, each in a process of its own. One that fails is replaced."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from r2d2.actor.actor import Actor, Assignment, Probe, make_actor
from r2d2.actor.evaluation import Evaluator
from r2d2.actor.supervisor import Supervisor, Worker, WorkerLost
from r2d2.data.segment import SegmentSpec
from r2d2.envs.batch import Outcome
from r2d2.envs.failures import Failure
from r2d2.envs.payload import Payload
from r2d2.pipeline.rollout import PolicyWeights, Rollout
from r2d2.policy.team import Graph
from r2d2.system import seeds
from r2d2.system.local_code import LocalCode
from r2d2.system.machine import Gpu

_CLOSE_SECONDS = 10


class Transport(Protocol):
    """The way to workers: `actor/pipes.py` on one host, or `cluster/ray_transport.py`."""

    takes_weights: bool
    store: Any  # What `Host.rollout` gets its weights from.

    def spawn(self, spare: bool = False) -> Worker:
        """A `spare` one seldom works, and needs no core of its own."""

    def share(self, values: Sequence[Any], evaluator: bool = False) -> list[Any]:
        """What stands for each of these large values in a call."""

    def first_done(self, tickets: Sequence[Any], timeout: float) -> Any:
        """The oldest that has a result, or None."""

    def publish(self, weights: PolicyWeights, wait: bool) -> None: ...

    def tend(self) -> list[Failure]: ...

    def dismiss(self, workers: Sequence[Any], tickets: Sequence[Any], seconds: float) -> None:
        """Gives simulators so long to close properly."""


class Pool:
    """The reader calls `next_rollout`, maybe in its own thread, and the learner all the rest."""

    in_process = False

    def __init__(
        self,
        transport: Transport,
        credits: int,
        assignments: Sequence[Assignment],
        make_evaluator: Callable[[], Evaluator] | None,
        evaluates: bool,
    ) -> None:
        """Unless it `evaluates` all along, the evaluator starts when it is first needed."""
        self._transport, self.takes_weights = transport, transport.takes_weights
        env, gpu, self._lockstep = assignments[0].env, assignments[0].gpu, assignments[0].lockstep
        self._credits, self._failures = credits, deque[Failure]()
        code = LocalCode.collect()  # Once, as the user may edit the files during the run.

        def supervised(
            name: str, maker: Callable[[int], Any], gpu: Gpu | None = None, spare: bool = False
        ) -> Supervisor:
            def spawn(restarts: int) -> Worker:
                worker = transport.spawn(spare)
                worker.tell("build", Payload.of((maker(restarts), env), env, code), gpu)
                return worker

            return Supervisor(name, spawn, env.max_failures, self._failures)

        self._actors = [
            supervised(f"Actor {assignment.indices[0]}", partial(_actor_maker, assignment), gpu)
            for assignment in assignments
        ]
        self._evaluator = supervised("The evaluator", lambda _: make_evaluator, spare=not evaluates)
        self._early = self._actors + [self._evaluator] * bool(make_evaluator and evaluates)
        for supervisor in self._early:
            supervisor.present()
        self._pending: dict[Any, Supervisor] = {}
        self._evaluation: Any = None
        # In lock-step, each publication lets each actor make one rollout with those weights.
        self._least_version, self._turns = 0, set[Supervisor]()
        self._published = threading.Event()

    def probe(self, rows: int) -> Probe:
        return self._actors[0].call_until_done("call", "probe", rows)

    def start(self, graph: Graph, spec: SegmentSpec) -> None:
        shared = self._transport.share([graph, spec])
        for actor in self._actors:
            actor.prepare("call", "start", *shared)
        self._evaluator.prepare("call", "start", shared[0])

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        self._transport.publish(weights, wait)

    def expect(self, version: int, wait: bool) -> None:
        for supervisor in self._early if wait else []:
            supervisor.call_until_done("ready")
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
        ticket = self._transport.first_done(list(self._pending), timeout)
        if ticket is None:
            return None
        actor = self._pending.pop(ticket)
        try:
            rollout = actor.result(ticket)
        except WorkerLost:
            self._pending = {key: own for key, own in self._pending.items() if own is not actor}
            self._turns.add(actor)
            return None
        actor.back_off.worked(rollout.segments["valid"].size, bool(rollout.outcomes))
        self._failures.extend(rollout.failures)
        self._ask()
        return rollout

    def _ask(self) -> None:
        owing = list(self._pending.values())
        for actor in filter(Supervisor.present, self._actors):
            wanted = actor in self._turns if self._lockstep else self._credits - owing.count(actor)
            for _ in range(wanted):
                self._turns.discard(actor)
                ticket = actor.worker.ask("rollout", self._transport.store, self._least_version)
                self._pending[ticket] = actor

    def begin_evaluation(self, weights: np.ndarray, seed: int, episodes: int) -> None:
        self._to_evaluate = *self._transport.share([weights], evaluator=True), seed, episodes

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        evaluator = self._evaluator
        if self._evaluation is None and evaluator.present():
            self._evaluation = evaluator.worker.ask("call", "run", *self._to_evaluate)
        if self._evaluation is None or not self._transport.first_done([self._evaluation], timeout):
            return None
        done, self._evaluation = self._evaluation, None
        try:
            outcomes, failures = evaluator.result(done)
        except WorkerLost:
            weights, seed, episodes = self._to_evaluate  # The same episodes might fail again.
            self._to_evaluate = weights, seeds.derive(seed, "restart"), episodes
            return None
        evaluator.back_off.worked(0, True)
        self._failures.extend(failures)
        return outcomes

    def failures(self) -> list[Failure]:
        own = [self._failures.popleft() for _ in range(len(self._failures))]
        return own + self._transport.tend()

    def close(self) -> None:
        workers = [own.worker for own in (*self._actors, self._evaluator) if own.worker]
        self._transport.dismiss(workers, list(self._pending), _CLOSE_SECONDS)


def _actor_maker(assignment: Assignment, restarts: int) -> Callable[[], Actor]:
    return partial(make_actor, assignment.after(restarts))
