"""Plays whole episodes with fixed weights."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from r2d2.actor import opponents
from r2d2.actor.annotations import Annotations
from r2d2.actor.recorder import Recorder
from r2d2.config.environment import EnvSettings
from r2d2.config.load import merge
from r2d2.config.supervision import EvalSettings
from r2d2.config.tasks import controls_at
from r2d2.data.episodes import Episode
from r2d2.data.spec import EnvSpec
from r2d2.envs.choose import make_streams
from r2d2.envs.failures import Failure
from r2d2.envs.game_streams import GameStreams
from r2d2.envs.make import has_time_limit
from r2d2.envs.simulator import EpisodeSetup
from r2d2.envs.streams import Outcome, Streams
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Steppers
from r2d2.system import seeds
from r2d2.system.errors import InputError
from r2d2.system.messages import say


def play(
    envs: Streams,
    policies: Mapping[str, Any],
    episodes: int,
    seed: int,
    record: bool = False,
    after_row: Callable[[], bool | None] = lambda: None,
) -> Iterator[tuple[Outcome, list[Episode]]]:
    """Each environment has a quota: taking the first to finish would favour short episodes.

    A recorded game has an episode for each player. It gives up when `after_row` returns true.
    """
    instances = range(envs.instances)
    quota = [len(range(env, episodes, envs.instances)) for env in instances]
    recorder = Recorder(envs.spec, envs.count) if record else None
    row = envs.reset([seeds.derive(seed, "play", env) for env in instances])
    recorded = defaultdict[int, list[Episode]](list)
    annotations = Annotations(envs)
    while not after_row():
        actions, _ = policies[envs.policy].step(row, envs.which)
        if recorder:
            for stream, episode in recorder.add(row, envs.rewards, actions, envs.which, False):
                recorded[stream * envs.instances // envs.count].append(episode)
        for outcome in annotations.outcomes(row):
            own = recorded.pop(outcome.env, [])
            if quota[outcome.env]:
                quota[outcome.env] -= 1
                yield outcome, own
        if not any(quota):
            return
        row = envs.step(actions)


class Evaluator:
    """With tasks, it plays each as often. Controls have their last values."""

    def __init__(
        self,
        env: EnvSettings,
        settings: EvalSettings,
        indices: range,
        render: bool = False,
        trial: bool = False,
        policies: dict[str, list[str]] | None = None,
        costs: Sequence[str] = (),
        timed: bool = False,
    ) -> None:
        """`trial` is for a policy that is not a trained one, and so does not know of masks.

        If `timed`, a few random steps show whether simulators wait. Those then wait together.
        """
        self._settings, self._limit, changes = settings, None, settings.env_kwargs
        self._told = False
        tasks = {
            name: task | {"kwargs": merge(task.get("kwargs", {}), changes)}
            for name, task in env.tasks.items()
        }
        controls = controls_at(env.controls, None)
        env = replace(env, kwargs=merge(env.kwargs, changes), tasks=tasks, controls=controls)
        if not has_time_limit(env):
            self._limit = settings.max_steps
            env = replace(env, time_limit=self._limit)
        timed = timed and env.processes is None
        self.envs = make_streams(
            env,
            indices,
            0,
            render,
            together=timed,  # So the scores are those of stepping one after another.
            trial=trial,
            spare_cores=0 if timed else None,
            policies=policies,
            only_cuts=bool(self._limit),
        )
        self.envs.signals = costs

    def start(self, graph: PolicySet) -> None:
        self.envs.expect(graph.specs)
        for spec in graph.specs:
            _check_spaces(self.envs, spec)
        self._graph = graph
        self._runtimes = {id(own): make_runtime(own) for own in graph.members.values()}

    def seat_opponent(self, seed: int, rivals: bool) -> None:
        envs, against = self.envs, self._settings.opponent(rivals)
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
        envs, outcomes = self.envs, list[Outcome]()
        alone = np.eye(len(envs.settings.tasks)).tolist()
        for shares in alone or [[]]:
            if shares:
                envs.setup = EpisodeSetup(shares, envs.settings.controls)
            results = play(envs, policy(), episodes, seed, after_row=give_up)
            # By environment, as the order in which they end can depend on their speed.
            outcomes += sorted((outcome for outcome, _ in results), key=lambda outcome: outcome.env)
        self.tell_of_cuts(outcomes)
        return outcomes if len(outcomes) == episodes * (len(alone) or 1) else [], envs.failures()

    def cuts(self, outcomes: list[Outcome]) -> int:
        """The episodes that eval.max_steps ended."""
        return sum(outcome.truncated and outcome.steps == self._limit for outcome in outcomes)

    def tell_of_cuts(self, outcomes: list[Outcome]) -> None:
        if (cut := self.cuts(outcomes)) and not self._told:
            say(
                f"{cut} of {len(outcomes)} episodes had not ended after {self._limit:,} steps, and "
                "were cut there. Set eval.max_steps or env.time_limit for another length."
            )
            self._told = True

    def close(self) -> None:
        self.envs.close()


def _check_spaces(envs: Streams, trained: EnvSpec) -> None:
    here, theirs = envs.specs.get(trained.policy), trained.for_policy()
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
