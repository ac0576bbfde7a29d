"""The one rollout loop."""

import math
import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from multiprocessing.connection import Connection
from typing import Any, NamedTuple

import numpy as np

from r2d2 import seeds
from r2d2.actor.constants import ConstantInputs
from r2d2.actor.evaluation import Evaluator
from r2d2.actor.hindsight import Hindsight
from r2d2.actor.opponents import FromPool
from r2d2.actor.recorder import Recorder
from r2d2.actor.relabelling import Relabeller, check_goals
from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.config.players import PlayerSettings
from r2d2.config.supervision import EvalSettings
from r2d2.data.cutter import Cutter
from r2d2.data.episodes import Episode
from r2d2.data.segment import SegmentSpec, concatenate, count
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.devices.machine import Gpu
from r2d2.envs.choose import Purpose, make_streams
from r2d2.envs.games.streams import GameStreams
from r2d2.envs.streams import Outcome, Streams
from r2d2.envs.trial import find_costs, random_rows
from r2d2.pipeline.rollout import PolicyWeights, Rollout
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import Runtime, make_runtime
from r2d2.policy.serving import ServedRuntime
from r2d2.policy.stepper import Steppers
from r2d2.processes.supervisor import Failure
from r2d2.replay.blocks import compress

_GATHER_SECONDS = 0.25  # How long a segment waits for others to be sent with.
_RELABELLED = 1 << 23  # Added to the number of a stream.


@dataclass(frozen=True)
class Assignment:
    """One actor's part of a run."""

    env: EnvSettings
    indices: range  # Of its environments, among all of the run's.
    seed: int
    log_episodes: bool = False
    start: int = 0  # How often the run has started before.
    restarts: int = 0  # How often this actor has, since then.
    lockstep: bool = False
    stagger: bool = False
    serial: bool = False  # It is in the learner's process.
    device: str = "CPU:0"  # For inference.
    gpu: Gpu | None = None  # The one that its process sees, where it has a process of its own.
    players: PlayerSettings = field(default_factory=PlayerSettings)
    by_player: bool = False  # In a game, each index stands for a player and not for a whole game.
    costs: tuple[str, ...] = ()  # The names in `constraints`.
    relabel: float = 0.0  # As goals.relabel.
    evaluation: EvalSettings = field(default_factory=EvalSettings)  # If it shares its simulator.

    def after(self, restarts: int) -> "Assignment":
        seed = seeds.derive(self.seed, "restart", restarts) if restarts else self.seed
        return replace(self, seed=seed, restarts=restarts)

    @property
    def env_seeds(self) -> list[int]:
        return [seeds.derive(self.seed, "env", index) for index in self.indices]

    def streams(self, instances: int, seats: int) -> np.ndarray:
        """Replay joins rows by their stream, so no later actor may use the same numbers."""
        if instances > len(self.indices):  # A vector environment with a size of its own.
            seats = instances
            instances = 1
        own = np.array(self.indices[:instances], np.int64)[:, None] * seats + np.arange(seats)
        return (self.start << 44) + (self.restarts << 24) + own.ravel()


class Probe(NamedTuple):
    specs: dict[str, EnvSpec]  # By policy.
    packed_row_bytes: float  # One row's images after compression, under random actions.
    form: str = Form.OFFLINE.value
    seeded: bool = False  # Each simulator's constructor gets a seed.

    @property
    def spec(self) -> EnvSpec:
        return next(iter(self.specs.values()))


class Actor:
    """It is handed its environments, and the way to a runtime for its policy."""

    def __init__(
        self, assignment: Assignment, envs: Streams, runtime: Callable[[PolicyGraph], Runtime]
    ) -> None:
        self._assignment = assignment
        self._envs = envs
        self._make_runtime = runtime
        self._seeds = assignment.env_seeds
        self.version = -1
        # The indices whose context its environments take, while other actors are missing.
        self.places: np.ndarray | None = None

    def probe(self, rows: int) -> Probe:
        """Tells the learner the spaces and, from `rows` steps, how well images compress."""
        envs = self._envs
        assignment = self._assignment
        find_costs(envs, assignment.costs, self._seeds)
        if assignment.relabel and envs.spec.goals and envs.settings.strict and not envs.players:
            check_goals(envs, self._seeds)
        apart = bool(envs.host.apart) and envs.settings.places_itself
        specs = {name: replace(spec, apart=apart) for name, spec in envs.specs.items()}
        seeded = envs.host.order.make.seeded
        return Probe(specs, self._packed_row_bytes(rows), envs.survey.form.value, seeded)

    def _packed_row_bytes(self, rows: int) -> float:
        envs = self._envs
        names = self._envs.spec.image_names()
        if not rows or not names or envs.players:
            return math.inf
        seen = defaultdict[tuple[int, str], list](list)
        for row in random_rows(envs, self._seeds):
            for place, env in enumerate(range(envs.count) if envs.which is None else envs.which):
                for name in names:
                    seen[env, name].append(row[name][place])
            if max(map(len, seen.values())) == rows:
                break
        sizes = [len(compress(np.stack(frames))) for frames in seen.values() if len(frames) == rows]
        return float(np.mean(sizes)) * len(names) / rows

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
        own = np.array(self._assignment.indices) if self.places is None else self.places
        streams = self._envs.count
        own = own[np.arange(streams) * len(own) // streams]
        self._steppers.load(newest.weights, {name: x[own] for name, x in newest.context.items()})
        if newest.setup:
            self._envs.setup = newest.setup
        if newest.opponent:
            self._pool.adopt(*newest.opponent)
        self.version = newest.version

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
            stepper = self._steppers[envs.policy]
            state = stepper.core_state(which)
            actions, outputs = stepper.step(row, which)
            inference += time.perf_counter() - began
            self._constants.add(envs.policy, row)
            stored = self._graph.stored(envs.policy, row | outputs, state)
            if cut := self._cutter.add(*stored, self.version, which):
                cuts.append(cut)
                missing = missing - count(cut)
                deadline = min(deadline, began + patience)
                if lockstep and which is None:
                    # A segment's last row is the next one's first, so its action is chosen anew,
                    # by the next weights.
                    stepper.retract()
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
        return Rollout(
            segments, outcomes, episodes, seconds, envs.failures(), self._constants.found()
        )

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
    return Actor(assignment, assigned_streams(assignment), runtime)


def assigned_streams(assignment: Assignment) -> Streams:
    purpose = Purpose(
        explores=assignment.indices[0] == 0,
        serial=assignment.serial,
        repeatable=assignment.serial,
        lockstep=assignment.lockstep,
        policies=assignment.players.policies,
        by_player=assignment.by_player,
    )
    return make_streams(assignment.env, assignment.indices, assignment.env_seeds[0], purpose)
