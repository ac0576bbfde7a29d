"""The one rollout loop."""

import contextlib
import math
import time
from collections.abc import Callable
from functools import partial
from multiprocessing.connection import Connection
from typing import Any

import numpy as np

from r2d2 import seeds
from r2d2.actor.assignment import Assignment, assigned_streams
from r2d2.actor.constants import ConstantInputs
from r2d2.actor.evaluation import Evaluator
from r2d2.actor.footprint import Footprint
from r2d2.actor.hindsight import Hindsight
from r2d2.actor.opponents import FromPool
from r2d2.actor.probe import Probe, probe
from r2d2.actor.recorder import Recorder
from r2d2.actor.relabelling import Relabeller
from r2d2.actor.settling import Settling
from r2d2.data.cutter import Cutter
from r2d2.data.episodes import Episode
from r2d2.data.segment import SegmentSpec, concatenate, count
from r2d2.data.spec import Arrays
from r2d2.envs.games.streams import GameStreams
from r2d2.envs.streams import Outcome, Streams
from r2d2.messages import say
from r2d2.pipeline.rollout import PolicyWeights, Rollout, Width
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import Runtime, make_runtime
from r2d2.policy.serving import ServedRuntime
from r2d2.policy.stepper import Steppers
from r2d2.processes.supervisor import Failure

_GATHER_SECONDS = 0.25  # How long a segment waits for others to be sent with.
_RELABELLED = 1 << 23  # Added to the number of a stream.


class Actor:
    """It is handed its environments, and the way to a runtime for its policy."""

    def __init__(
        self, assignment: Assignment, envs: Streams, runtime: Callable[[PolicyGraph], Runtime]
    ) -> None:
        self._assignment = assignment
        self._envs = envs
        self._make_runtime = runtime
        self._seeds = assignment.env_seeds
        self.footprint = Footprint()
        self._stage = assignment.stage  # The latest for which it has tried to widen.
        self._longest = 0  # Of its episodes, and of those of the actor that it took over from.
        self._settling = Settling()
        self.version = -1
        # The indices whose context its environments take, while other actors are missing.
        self.places: np.ndarray | None = None

    def probe(self, rows: int) -> Probe:
        with self.footprint.growing():
            return probe(self._envs, self._assignment, rows)

    def infer_through(self, line: Connection) -> None:
        """Before `start`. The line leads to an InferenceServer."""
        self._make_runtime = partial(ServedRuntime, line)

    def start(self, graph: PolicySet, spec: SegmentSpec) -> None:
        assignment = self._assignment
        envs = self._envs
        self._graph = graph
        seed = seeds.derive(assignment.seed, "actions", assignment.indices[0])
        envs.expect(graph.specs)
        signals = sorted({name for own in graph.members.values() for name in own.signals})
        envs.carry(signals)
        if isinstance(envs, GameStreams) and assignment.players.opponents == "pool":
            self._pool = envs.matchmaker = FromPool(
                envs, graph, assignment.players.pool_share, seed
            )
        self._steppers = Steppers(graph, self._make_runtime, envs.count, seed, False, envs.in_step)
        self._recorder = Recorder(spec.env, envs.count) if assignment.log_episodes else None
        self._may_stagger = assignment.stagger
        self._spec = spec
        self._row: Arrays = {}
        self._constants = ConstantInputs(envs.specs, signals)
        self._surplus: list[Arrays] = []
        if not (assignment.env.tasks or assignment.env.controls):  # Those come with the weights.
            self._reset()

    def adopt(self, newest: PolicyWeights) -> None:
        own = np.array(self._assignment.places) if self.places is None else self.places
        streams = self._envs.count
        own = own[np.arange(streams) * len(own) // streams]
        self._steppers.load(newest.weights, {name: x[own] for name, x in newest.context.items()})
        if newest.setup:
            self._envs.setup = newest.setup
        if newest.opponent:
            self._pool.adopt(*newest.opponent)
        self.version = newest.version
        self._newest = newest

    def at_width(self, width: Width) -> "Actor":
        """Itself or, in a new stage, one with more simulators, to which it hands over its steps."""
        if width.stage == self._stage:
            return self
        self._stage = width.stage
        if not self._row:
            self._reset()
        assignment = self._assignment.widened(width.stage, width.envs_growth)
        growth = assignment.growth / self._assignment.growth
        if growth == 1 or not self.footprint.allows(self._envs, growth):
            return self
        try:
            wider = self._successor(assignment)
        except Exception as error:  # Whatever a simulator has against more of its kind.
            say(f"An actor keeps its {self._envs.count} environments, as more have failed: {error}")
            return self
        self._hand_over(wider)
        self.close()
        return wider

    def _hand_over(self, wider: "Actor") -> None:
        cuts = self._surplus
        if cut := self._cutter.add(*self._choose()[1], self.version, self._envs.which):
            cuts.append(cut)
        wider._surplus = [*cuts, self._cutter.finish(self.version)]
        simulators = wider._envs.instances
        wider._longest = self._longest
        wider._settling = self._settling
        wider._settling.begin(simulators, self._longest)
        if self._assignment.stagger and not self._may_stagger:  # Its episodes have one length.
            wider._keep_out_of_step([Outcome(x, 0, self._longest, {}) for x in range(simulators)])

    def _successor(self, assignment: Assignment) -> "Actor":
        with contextlib.ExitStack() as failing:
            wider = failing.enter_context(contextlib.closing(make_actor(assignment)))
            wider._make_runtime = self._make_runtime
            wider.places = self.places
            wider.start(self._graph, self._spec)
            wider.adopt(self._newest)
            if not wider._row:
                wider._reset()
            failing.pop_all()
        return wider

    def rollout(self) -> Rollout:
        """Steps until it has a segment for each environment or, if they are uneven, some."""
        if not self._row:
            self._reset()
        envs = self._envs
        cuts = self._surplus
        episodes = list[Episode]()
        wanted = len(self._assignment.indices)
        lockstep = self._assignment.lockstep
        # A game's players go at their own pace, but the same each time.
        patience = math.inf if isinstance(envs, GameStreams) else _GATHER_SECONDS
        missing = wanted - sum(map(count, cuts))
        deadline = math.inf
        inference = 0.0
        simulation = 0.0
        outcomes = list[Outcome]()
        while missing > 0 and (began := time.perf_counter()) < deadline:
            row = self._row
            which = envs.which
            actions, stored = self._choose()
            inference += time.perf_counter() - began
            self._constants.add(envs.policy, row)
            if cut := self._cutter.add(*stored, self.version, which):
                cuts.append(cut)
                missing = missing - count(cut)
                deadline = min(deadline, began + patience)
                if lockstep and which is None:
                    # A segment's last row is the next one's first, so its action is chosen anew,
                    # by the next weights.
                    self._steppers[envs.policy].retract()
                    self._cutter.retract()
                    break
            if self._hindsight:
                relabelled = self._hindsight.add(stored[0], self.version)
                cuts = cuts + relabelled
                missing = missing - sum(map(count, relabelled))
            if self._recorder:
                episodes += [x for _, x in self._recorder.add(row, envs.rewards, actions, which)]
            began = time.perf_counter()
            self._row = envs.step(actions)
            outcomes += map(self._with_context, envs.outcomes())
            simulation += time.perf_counter() - began
        segments = concatenate(cuts)
        self._surplus = []
        if missing < 0:
            self._surplus = [{name: x[wanted:] for name, x in segments.items()}]
            segments = {name: x[:wanted] for name, x in segments.items()}
        seconds = {"actor_inference": inference, "actor_environments": simulation}
        self._keep_out_of_step(outcomes)
        self._longest = max([self._longest, *(outcome.steps for outcome in outcomes)])
        outcomes = self._settling.passed(outcomes, self._spec.stride)
        constants = self._constants.found()
        return Rollout(segments, outcomes, episodes, seconds, envs.failures(), constants)

    def _choose(self) -> tuple[list[np.ndarray], tuple[Arrays, np.ndarray]]:
        """The actions for the latest row, and that row and its state as a segment has them."""
        envs = self._envs
        stepper = self._steppers[envs.policy]
        state = stepper.core_state(envs.which)
        actions, outputs = stepper.step(self._row, envs.which)
        return actions, self._graph.stored(envs.policy, self._row | outputs, state)

    def evaluate(self, *arguments: Any) -> tuple[list[Outcome], list[Failure]]:
        """`Evaluator.run` on this actor's own simulator. Its episode under way is cut short."""
        assignment = self._assignment
        envs = self._envs
        evaluator = Evaluator(envs.on(envs.host), assignment.evaluation, assignment.costs)
        evaluator.start(self._graph)
        result = evaluator.run(*arguments)
        if self._row:
            self._seeds = [seeds.derive(seed, "evaluated") for seed in self._seeds]
            self._row = envs.reset(self._seeds)
        return result

    def _with_context(self, outcome: Outcome) -> Outcome:
        """Before its stream acts again. In a game, it is that of our first player."""
        if not outcome.streams:
            return outcome
        stream = outcome.streams[0]
        context = self._steppers[self._envs.policy_of(stream)].context
        return outcome._replace(context={name: x[stream].tolist() for name, x in context.items()})

    def _reset(self) -> None:
        envs = self._envs
        with self.footprint.growing():
            self._row = envs.reset(self._seeds)
        streams = self._assignment.streams(envs.instances, envs.count // envs.instances)
        self._cutter = Cutter(self._spec, streams)
        self._hindsight = None
        if envs.spec.goals and not envs.players and (share := self._assignment.relabel):
            seed = seeds.derive(self._seeds[0], "goals")
            own = streams + _RELABELLED
            parts = Relabeller(envs, share, seed), self._steppers[""].sibling(len(own), seed)
            self._hindsight = Hindsight(envs, *parts, self._spec, own)

    def _keep_out_of_step(self, outcomes: list[Outcome]) -> None:
        """Episodes of one fixed length would show each batch only one part of the task."""
        outcomes = [outcome for outcome in outcomes if not outcome.failed]
        if self._may_stagger and len(outcomes) > max(1, self._envs.count // 2):
            longest = max(outcome.steps for outcome in outcomes)
            alike = [outcome for outcome in outcomes if outcome.steps == longest]
            if len(alike) > self._envs.count // 2 and longest > 2 * self._spec.stride:
                self._envs.stagger(alike)
                self._may_stagger = False

    def close(self) -> None:
        self._envs.close()


def make_actor(assignment: Assignment) -> Actor:
    """With the environments and the runtime that its settings ask for."""
    runtime = partial(make_runtime, device=assignment.device)
    footprint = Footprint()
    with footprint.growing():
        envs = assigned_streams(assignment)
    footprint.forget_imports(envs)
    actor = Actor(assignment, envs, runtime)
    actor.footprint = footprint
    return actor
