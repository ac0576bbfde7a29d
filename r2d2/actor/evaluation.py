"""Plays whole episodes with fixed weights."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from r2d2.actor.recorder import Recorder
from r2d2.config import seeds
from r2d2.config.errors import InputError
from r2d2.config.load import merge
from r2d2.config.settings import Env, Eval
from r2d2.data.episodes import Episode
from r2d2.envs.batch import EnvBatch, Outcome
from r2d2.envs.choose import make_batch
from r2d2.envs.failures import Failure
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Stepper


def play(
    envs: EnvBatch,
    policy: Any,
    episodes: int,
    seed: int,
    record: bool = False,
    after_row: Callable[[], None] = lambda: None,
) -> Iterator[tuple[Outcome, Episode | None]]:
    """Each environment has a quota: taking the first to finish would favour short episodes."""
    quota = [len(range(env, episodes, envs.count)) for env in range(envs.count)]
    recorder = Recorder(envs.spec, envs.count) if record else None
    row = envs.reset([seeds.derive(seed, "play", env) for env in range(envs.count)])
    while True:
        after_row()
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
    def __init__(self, env: Env, settings: Eval, indices: range, render: bool = False) -> None:
        self._settings = settings
        env = dataclasses.replace(env, kwargs=merge(env.kwargs, settings.env_kwargs))
        self.envs = make_batch(env, indices[: settings.episodes], 0, render)

    def start(self, graph: PolicyGraph) -> None:
        ours, theirs = self.envs.spec, graph.env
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
        epsilons = np.full(self.envs.count, self._graph.eval_epsilon)
        seed = seeds.derive(seed, "actions")
        return Stepper(self._graph, self._runtime, epsilons, seed, self._settings.greedy)

    def run(self, weights: np.ndarray, seed: int) -> tuple[list[Outcome], list[Failure]]:
        results = play(self.envs, self.policy(weights, seed), self._settings.episodes, seed)
        # By environment, as the order in which they end can depend on their speed.
        outcomes = sorted((outcome for outcome, _ in results), key=lambda outcome: outcome.env)
        return outcomes, self.envs.failures()

    def close(self) -> None:
        self.envs.close()
