"""Plays whole episodes with fixed weights."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from r2d2 import seeds
from r2d2.actor import opponents
from r2d2.actor.recorder import Recorder
from r2d2.config.draft import merge
from r2d2.config.environment import EnvSettings
from r2d2.config.supervision import EvalSettings
from r2d2.config.tasks import controls_at
from r2d2.data.episodes import Episode
from r2d2.data.spec import EnvSpec
from r2d2.envs.choose import Purpose, make_streams
from r2d2.envs.games.streams import GameStreams
from r2d2.envs.plain import EpisodeSetup
from r2d2.envs.registry import has_time_limit
from r2d2.envs.streams import Outcome, Streams
from r2d2.envs.trial import find_costs
from r2d2.errors import InputError
from r2d2.messages import say
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Steppers
from r2d2.processes.supervisor import Failure


class Wanted(NamedTuple):
    """The episodes to play."""

    episodes: int
    seed: int
    record: bool = False
    rebuild: bool = False  # Simulators that take their seed when they are built are built anew.


def play(
    envs: Streams,
    policies: Mapping[str, Any],
    wanted: Wanted,
    after_row: Callable[[], bool | None] = lambda: None,
) -> Iterator[tuple[Outcome, list[Episode]]]:
    """Each environment has a quota: taking the first to finish would favour short episodes.

    A recorded game has an episode for each player. It gives up when `after_row` returns true.
    """
    instances = range(envs.instances)
    quota = [len(range(env, wanted.episodes, envs.instances)) for env in instances]
    recorder = Recorder(envs.spec, envs.count) if wanted.record else None
    row = envs.reset([seeds.derive(wanted.seed, "play", env) for env in instances], wanted.rebuild)
    recorded = defaultdict[int, list[Episode]](list)
    while not after_row():
        actions, _ = policies[envs.policy].step(row, envs.which)
        if recorder:
            for stream, episode in recorder.add(row, envs.rewards, actions, envs.which):
                recorded[stream * envs.instances // envs.count].append(episode)
        for outcome in envs.outcomes():
            own = recorded.pop(outcome.env, [])
            if quota[outcome.env]:
                quota[outcome.env] -= 1
                yield outcome, own
        if not any(quota):
            return
        row = envs.step(actions)


@dataclass(frozen=True)
class EvaluatorMaker:
    """Makes an evaluator with simulators of its own, in whichever process calls it."""

    settings: EvalSettings
    indices: range
    seed: int  # For simulators that take one when they are built.
    purpose: Purpose
    costs: Sequence[str] = ()

    def __call__(self, env: EnvSettings) -> "Evaluator":
        changes = self.settings.env_kwargs
        tasks = {
            name: task | {"kwargs": merge(task.get("kwargs", {}), changes)}
            for name, task in env.tasks.items()
        }
        controls = controls_at(env.controls, None)
        env = replace(env, kwargs=merge(env.kwargs, changes), tasks=tasks, controls=controls)
        envs = make_streams(env, self.indices, self.seed, replace(self.purpose, repeatable=True))
        return Evaluator(envs, self.settings, self.costs)


class Evaluator:
    """With tasks, it plays each as often. Controls have their last values."""

    def __init__(self, envs: Streams, settings: EvalSettings, costs: Sequence[str] = ()) -> None:
        self.envs = envs
        self._settings = settings
        self._costs = costs
        self._told = False
        envs.setup = EpisodeSetup(options=controls_at(envs.settings.controls, None))
        envs.cut_at = None if has_time_limit(envs.settings) else settings.max_steps
        envs.carry(costs)

    def check_costs(self) -> None:
        """Its simulators may be built otherwise than training's, and name their costs otherwise."""
        find_costs(self.envs, self._costs, range(self.envs.instances))

    def start(self, graph: PolicySet) -> None:
        self.envs.expect(graph.specs)
        for spec in graph.specs:
            _check_spaces(self.envs, spec)
        if self._settings.env_kwargs:
            self.check_costs()
        self._graph = graph
        self._runtimes = {id(own): make_runtime(own) for own in graph.members.values()}

    def seat_opponent(self, seed: int, rivals: bool) -> None:
        envs = self.envs
        against = self._settings.opponent(rivals)
        if not isinstance(envs, GameStreams):
            if against:
                raise InputError(f"{envs.settings.id} is no game, so it has no opponent to name.")
            return
        envs.matchmaker = lambda game, void: None
        if against:
            opponent = opponents.named(against, envs, seeds.derive(seed, "opponent"))
            envs.matchmaker = opponents.InTurn(envs, opponent)

    def policy(self, weights: np.ndarray, seed: int, rivals: bool) -> Any:
        """It also seats the opponent."""
        self.seat_opponent(seed, rivals)
        about = self.envs.count, seeds.derive(seed, "actions"), self._settings.greedy
        return Steppers(
            self._graph, lambda x: self._runtimes[id(x)], *about, self.envs.in_step
        ).load(weights)

    def run(
        self,
        weights: np.ndarray,
        seed: int,
        episodes: int,
        rivals: bool,
        give_up: Callable[[], bool | None] = lambda: None,
    ) -> tuple[list[Outcome], list[Failure]]:
        """No outcomes, if it gave up."""
        policy = partial(self.policy, weights, seed, rivals)
        return self.run_policy(policy, seed, episodes, give_up)

    def run_policy(
        self,
        policy: Callable[[], Any],
        seed: int,
        episodes: int,
        give_up: Callable[[], bool | None] = lambda: None,
    ) -> tuple[list[Outcome], list[Failure]]:
        envs = self.envs
        outcomes = list[Outcome]()
        for _ in envs.each_task():
            repeated = self._settings.seed is not None and envs.settings.strict
            results = play(envs, policy(), Wanted(episodes, seed, rebuild=repeated), give_up)
            # By environment, as the order in which they end can depend on their speed.
            outcomes += sorted((outcome for outcome, _ in results), key=lambda outcome: outcome.env)
        self.tell_of_cuts(outcomes)
        whole = len(outcomes) == episodes * (len(envs.settings.tasks) or 1)
        return outcomes if whole else [], envs.failures()

    def cuts(self, outcomes: list[Outcome]) -> int:
        """The episodes that eval.max_steps ended."""
        return sum(outcome.truncated and outcome.steps == self.envs.cut_at for outcome in outcomes)

    def tell_of_cuts(self, outcomes: list[Outcome]) -> None:
        if (cut := self.cuts(outcomes)) and not self._told:
            say(
                f"{cut} of {len(outcomes)} episodes had not ended after {self.envs.cut_at:,} "
                "steps, and were cut there. Set eval.max_steps or env.time_limit for another limit."
            )
            self._told = True

    def close(self) -> None:
        self.envs.close()


def _check_spaces(envs: Streams, trained: EnvSpec) -> None:
    here = envs.specs.get(trained.policy)
    theirs = trained.for_policy()
    if here:
        private = {leaf.path for leaf in trained.observations if leaf.critic}
        here = replace(
            here, observations=tuple(x for x in here.observations if x.path not in private)
        )
    if not here or (here.observation_fields(), here.actions, here.players) != (
        theirs.observation_fields(),
        theirs.actions,
        theirs.players,
    ):
        raise InputError(
            f"The policy was made for other spaces than {envs.settings.id} has here "
            f"({theirs}, not {here}). Check env.kwargs and eval.env_kwargs."
        )
