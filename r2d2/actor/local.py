"""An actor and an evaluator in the learner's own process, for serial and offline runs."""

import math
from collections.abc import Callable

import numpy as np

from r2d2.actor.actor import make_actor
from r2d2.actor.assignment import Assignment
from r2d2.actor.evaluation import Evaluator
from r2d2.actor.probe import Probe
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import EnvSpec
from r2d2.envs.streams import Outcome
from r2d2.pipeline.rollout import PolicyWeights, Rollout, Width
from r2d2.policy.policy_set import PolicySet
from r2d2.processes.supervisor import Failure


class LocalActors:
    takes_weights = in_process = True
    width = Width()

    def __init__(
        self,
        assignment: Assignment,
        make_evaluator: Callable[[], Evaluator] | None,
        evaluates: bool,
    ) -> None:
        """Unless it `evaluates` all along, the evaluator is made when it is first needed.

        Without a way to make one, evaluation shares the actor's simulator.
        """
        self._actor = make_actor(assignment)
        self._make_evaluator = make_evaluator
        self._evaluator = make_evaluator() if make_evaluator and evaluates else None
        self.interrupted: Callable[[], bool] = lambda: False  # It ends an evaluation early.
        self._outcomes: list[Outcome] | None = None
        self._failures: list[Failure] = []

    def probe(self, rows: int) -> Probe:
        return self._actor.probe(rows)

    def start(self, graph: PolicySet, spec: SegmentSpec) -> None:
        self._graph = graph
        if self._evaluator:
            self._evaluator.start(graph)
        self._actor.start(graph, spec)

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        self._newest = weights

    def expect(self, version: int, wait: bool) -> None:
        pass

    def next_rollout(self, timeout: float) -> Rollout:
        if self._newest.version != self._actor.version:
            self._actor.adopt(self._newest)
        self._actor = self._actor.at_width(self.width)
        rollout = self._actor.rollout()
        self._failures += rollout.failures
        return rollout

    def begin_evaluation(self, weights: np.ndarray, seed: int, episodes: int, rivals: bool) -> None:
        if self._make_evaluator and not self._evaluator:
            self._evaluator = self._make_evaluator()
            self._evaluator.start(self._graph)
        run = self._evaluator.run if self._evaluator else self._actor.evaluate
        outcomes, failures = run(weights, seed, episodes, rivals, self.interrupted)
        self._outcomes = outcomes or None
        self._failures += failures

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        return self._outcomes

    def failures(self) -> list[Failure]:
        found = self._failures
        self._failures = []
        return found

    def close(self) -> None:
        self._actor.close()
        if self._evaluator:
            self._evaluator.close()


class NoActors:
    """For offline training without a simulator. `spec` reads the spaces from the dataset."""

    takes_weights = False
    in_process = True

    def __init__(self, spec: Callable[[], EnvSpec]) -> None:
        self._spec = spec

    def probe(self, rows: int) -> Probe:
        return Probe({"": self._spec()}, math.inf)

    def start(self, graph: PolicySet, spec: SegmentSpec) -> None:
        pass

    def expect(self, version: int, wait: bool) -> None:
        pass

    def failures(self) -> list[Failure]:
        return []
