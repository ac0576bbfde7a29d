"""Plays whole episodes with fixed weights."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from r2d2.actor.recorder import Recorder
from r2d2.config.load import merge
from r2d2.config.settings import EnvSettings, EvalSettings
from r2d2.data.episodes import Episode
from r2d2.envs.batch import EnvBatch, Outcome
from r2d2.envs.choose import make_batch
from r2d2.envs.failures import Failure
from r2d2.envs.make import has_time_limit
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Stepper
from r2d2.system import seeds
from r2d2.system.errors import InputError
from r2d2.system.messages import say


def play(
    envs: EnvBatch,
    policy: Any,
    episodes: int,
    seed: int,
    record: bool = False,
    after_row: Callable[[], bool | None] = lambda: None,
) -> Iterator[tuple[Outcome, Episode | None]]:
    """Each environment has a quota: taking the first to finish would favour short episodes.

    It gives up when `after_row` returns true.
    """
    quota = [len(range(env, episodes, envs.count)) for env in range(envs.count)]
    recorder = Recorder(envs.spec, envs.count) if record else None
    row = envs.reset([seeds.derive(seed, "play", env) for env in range(envs.count)])
    while not after_row():
        actions, _ = policy.step(row, envs.which)
        recorded = recorder.add(row, envs.rewards, actions, envs.which) if recorder else {}
        for outcome in envs.outcomes():
            if quota[outcome.env]:
                quota[outcome.env] -= 1
                yield outcome, recorded.get(outcome.env)
        if not any(quota):
            return
        row = envs.step(actions)


class Evaluator:
    def __init__(
        self,
        env: EnvSettings,
        settings: EvalSettings,
        indices: range,
        render: bool = False,
        trial: bool = False,
    ) -> None:
        """`trial` is for a policy that is not a trained one, and so does not know of masks."""
        self._settings, self._limit = settings, None
        env = dataclasses.replace(env, kwargs=merge(env.kwargs, settings.env_kwargs))
        if not has_time_limit(env):
            self._limit = settings.max_steps
            env = dataclasses.replace(env, time_limit=self._limit)
        self.envs = make_batch(env, indices, 0, render, trial=trial)

    def start(self, graph: PolicyGraph) -> None:
        if graph.env.mask == "info":
            self.envs.expect_masks()
        private = {leaf.path for leaf in graph.env.observations if leaf.critic}
        shown = tuple(leaf for leaf in self.envs.spec.observations if leaf.path not in private)
        ours, theirs = (
            dataclasses.replace(self.envs.spec, observations=shown),
            graph.env.for_policy(),
        )
        if (ours.observation_fields(), ours.actions) != (
            theirs.observation_fields(),
            theirs.actions,
        ):
            raise InputError(
                f"The policy was made for other spaces than {self.envs.settings.id} has here "
                f"({theirs}, not {ours}). Check env.kwargs and eval.env_kwargs."
            )
        self._graph, self._runtime = graph, make_runtime(graph)

    def policy(self, weights: np.ndarray, seed: int) -> Stepper:
        self._runtime.set_weights(weights)
        graph, count, seed = self._graph, self.envs.count, seeds.derive(seed, "actions")
        stepper = Stepper(graph, self._runtime, count, seed, self._settings.greedy)
        stepper.set_context(graph.evaluated(count))
        return stepper

    def run(
        self,
        weights: np.ndarray,
        seed: int,
        episodes: int,
        give_up: Callable[[], bool | None] = lambda: None,
    ) -> tuple[list[Outcome], list[Failure]]:
        results = play(self.envs, self.policy(weights, seed), episodes, seed, after_row=give_up)
        # By environment, as the order in which they end can depend on their speed.
        outcomes = sorted((outcome for outcome, _ in results), key=lambda outcome: outcome.env)
        self.tell_of_cuts(outcomes)
        return outcomes, self.envs.failures()

    def tell_of_cuts(self, outcomes: list[Outcome]) -> None:
        if cut := sum(outcome.steps == self._limit for outcome in outcomes):
            say(
                f"{cut} of {len(outcomes)} episodes had not ended after {self._limit:,} steps, and "
                "were cut there. Set eval.max_steps or env.time_limit for another length."
            )
            self._limit = None

    def close(self) -> None:
        self.envs.close()
