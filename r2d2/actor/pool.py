"""One rank's actors and its evaluator, each in a process of its own. One that fails is replaced."""

import contextlib
import threading
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from r2d2.actor.actor import Actor, make_actor
from r2d2.actor.assignment import Assignment
from r2d2.actor.evaluation import Evaluator
from r2d2.actor.probe import Probe
from r2d2.actor.remote import Remote, WorkerHandle, WorkerLost
from r2d2.actor.roster import Roster
from r2d2.actor.transport import Transport
from r2d2.config.environment import EnvSettings
from r2d2.data.segment import SegmentSpec, count
from r2d2.devices.machine import Gpu
from r2d2.envs.hosts.payload import Payload
from r2d2.envs.streams import Outcome
from r2d2.pipeline.rollout import PolicyWeights, Rollout, Width
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.serving import InferenceServer
from r2d2.processes.supervisor import Failure, Role
from r2d2.user_code.local_code import LocalCode

_CLOSE_SECONDS = 10
_POLL_SECONDS = 0.2


class ActorPool:
    """The reader calls `next_rollout`, maybe in its own thread, and the learner all the rest."""

    in_process = False
    width = Width()

    def __init__(
        self,
        transport: Transport,
        credits: int,
        assignments: Sequence[Assignment],
        make_evaluator: Callable[[EnvSettings], Evaluator] | None,
        evaluates: bool,
    ) -> None:
        """Unless it `evaluates` all along, the evaluator starts when it is first needed."""
        self._transport = transport
        self.takes_weights = transport.takes_weights
        self._env = assignments[0].env
        self._lockstep = assignments[0].lockstep
        self._credits = credits
        self._failures = deque[Failure]()  # Of simulators.
        self._server: InferenceServer | None = None
        self._code = LocalCode.collect()  # Once, as the user may edit the files during the run.
        self._actors = [
            self._remote(f"Actor {own.indices[0]}", partial(_actor_maker, own), own.gpu)
            for own in assignments
        ]
        for actor in self._actors:  # Once: Ray takes longer to pass its handle than a rollout.
            actor.prepare("follow", transport.store)
        maker = partial(_evaluator_maker, make_evaluator, self._env)
        self._evaluator = self._remote("The evaluator", maker, gpu=None)
        self._evaluator.borrows = not evaluates
        self._early = list(self._actors)  # Those that start now.
        if make_evaluator and evaluates:
            self._early.append(self._evaluator)
        for remote in self._early:
            remote.present()
        indices = dict(zip(self._actors, (own.indices for own in assignments), strict=True))
        self._roster = Roster(indices, self._lockstep, transport.has_room)
        self._sizes = {actor: len(own) for actor, own in indices.items()}  # Their largest rollouts.
        self._pending = {actor: deque[Any]() for actor in self._actors}  # Their tickets.
        self._done = deque[Remote]()
        self._evaluation: Any = None
        # In lock-step, each publication lets each actor make one rollout with those weights.
        self._least_version = 0
        self._turns = set[Remote]()
        self._published = threading.Event()

    def probe(self, rows: int) -> Probe:
        """Only the first actor has looked for masks."""
        return self._wait_for(self._actors[0], "call", "probe", rows, needed=True)

    def infer_on(self, server: InferenceServer) -> None:
        """Before `start`, for actors on this host. They then only simulate."""
        self._server = server
        for worker in filter(None, (actor.worker for actor in self._actors)):
            self._connect(worker)

    def start(self, graph: PolicySet, spec: SegmentSpec) -> None:
        shared = self._transport.share([graph, spec])
        for actor in self._actors:
            actor.prepare("call", "start", *shared)
        self._evaluator.prepare("call", "start", shared[0])

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        if self._server:
            self._server.set_weights(weights.weights)
            weights = weights._replace(weights=weights.weights[:0])
        self._transport.publish(weights, wait)

    def expect(self, version: int, wait: bool) -> None:
        if wait:
            for remote in self._early:
                self._wait_for(remote, "ready", needed=remote is self._evaluator)
        if self._lockstep:
            self._least_version = version
            self._turns.update(self._actors)
            self._published.set()

    def next_rollout(self, timeout: float) -> Rollout | None:
        """A look at all actors is dear, so each serves all that are done."""
        if not self._done:
            self._look(timeout)
        if not self._done:
            return None
        actor = self._done.popleft()
        try:
            rollout = self._received(actor)
        except WorkerLost:
            self._void(actor)
            return None
        self._ask(actor)
        return rollout

    def _remote(self, name: str, maker: Callable[[int], Any], gpu: Gpu | None) -> Remote:
        """`maker` gets the restarts so far, and gives what builds the hosted part."""

        def spawn(restarts: int) -> WorkerHandle:
            worker = self._transport.spawn(spare=remote.borrows)
            payload = Payload.of((maker(restarts), self._env), self._env, self._code)
            worker.tell("build", payload, gpu)
            if self._server and remote in self._actors:
                self._connect(worker)
            return worker

        remote = Remote(Role(name, "actor_restarts", self._env.max_failures), spawn)
        return remote

    def _received(self, actor: Remote) -> Rollout:
        rollout = actor.result(self._pending[actor].popleft())
        finished_one = any(not outcome.failed for outcome in rollout.outcomes)
        actor.worked(rollout.segments["valid"].size, recovered=finished_one)
        self._failures.extend(rollout.failures)
        self._sizes[actor] = max(self._sizes[actor], count(rollout.segments))
        return rollout

    def _connect(self, worker: Any) -> None:
        assert self._server
        worker.infer_through(self._server.line())

    def _wait_for(self, remote: Remote, *call: Any, needed: bool) -> Any:
        """A result, from however many workers it takes. None if one that is not `needed` waits."""
        while True:
            remote.wait()
            if not remote.present():
                continue
            ticket = remote.worker.ask(*call)
            while remote.worker and not self._transport.done([ticket], _POLL_SECONDS):
                if remote.worker.waiting():
                    if not needed:
                        return None
                    remote.borrow()
            with contextlib.suppress(WorkerLost):
                if remote.worker:
                    return remote.result(ticket)

    def _look(self, timeout: float) -> None:
        self._published.clear()
        for actor in self._roster.tend():
            self._void(actor)
        for actor in self._actors:
            self._ask(actor)
        if oldest := {tickets[0]: actor for actor, tickets in self._pending.items() if tickets}:
            self._done.extend(map(oldest.__getitem__, self._transport.done(list(oldest), timeout)))
        else:
            self._published.wait(timeout)

    def _void(self, actor: Remote) -> None:
        self._pending[actor].clear()
        self._turns.add(actor)

    def _ask(self, actor: Remote) -> None:
        tickets = self._pending[actor]
        if not actor.present():
            return
        # Where the batch has outgrown the environments, actors may still make one in advance.
        credits = max(self._credits, self.width.batch_size // sum(self._sizes.values()))
        wanted = int(actor in self._turns) if self._lockstep else credits - len(tickets)
        for _ in range(wanted):
            self._turns.discard(actor)
            places = self._roster.places(actor)
            tickets.append(actor.worker.ask("rollout", self._least_version, places, self.width))

    def begin_evaluation(self, weights: np.ndarray, seed: int, episodes: int, rivals: bool) -> None:
        self._to_evaluate = (
            *self._transport.share([weights], evaluator=True),
            seed,
            episodes,
            rivals,
        )

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        return self._evaluated("run", timeout)

    def _evaluated(self, method: str, timeout: float) -> list[Outcome] | None:
        evaluator = self._evaluator
        if evaluator.worker and evaluator.worker.waiting():
            evaluator.borrow()
            self._evaluation = None
        if self._evaluation is None and evaluator.present():
            self._evaluation = evaluator.worker.ask("call", method, *self._to_evaluate)
        if self._evaluation is None or not self._transport.done([self._evaluation], timeout):
            return None
        done = self._evaluation
        self._evaluation = None
        try:
            outcomes, failures = evaluator.result(done)
        except WorkerLost:
            return None
        evaluator.worked(recovered=True)
        self._failures.extend(failures)
        return outcomes

    def failures(self) -> list[Failure]:
        own = [self._failures.popleft() for _ in range(len(self._failures))]
        for remote in *self._actors, self._evaluator:
            own += remote.failures()
        return own + self._transport.tend()

    def close(self) -> None:
        workers = [own.worker for own in {*self._actors, self._evaluator} if own.worker]
        tickets = [ticket for own in self._pending.values() for ticket in own]
        self._transport.dismiss(workers, tickets, _CLOSE_SECONDS)
        for remote in *self._actors, self._evaluator:
            remote.worker = None
        self._pending.clear()


def _actor_maker(assignment: Assignment, restarts: int) -> Callable[[], Actor]:
    return partial(make_actor, assignment.after(restarts))


def _evaluator_maker(make: Any, env: EnvSettings, restarts: int) -> Callable[[], Evaluator]:
    """If a simulator took the one before down, the next must see which episode does that."""
    return partial(make, replace(env, processes=True, threads=False) if restarts else env)
