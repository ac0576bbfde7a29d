"""Keeps evaluations going beside training. Rank 0 alone has one of these."""

from collections.abc import Callable

import numpy as np

from r2d2.config.settings import EvalSettings
from r2d2.envs.batch import Outcome
from r2d2.learner.actors import Actors
from r2d2.system import seeds


class Evaluations:
    def __init__(
        self,
        settings: EvalSettings,
        goal: float | None,
        seed: int,
        actors: Actors,
        weights: Callable[[], np.ndarray],
        updates: int,
    ) -> None:
        self._settings, self._goal, self._seed = settings, goal, seed
        self._actors, self._weights = actors, weights
        self._begun_at, self._running = updates, False
        # Training is paused while this is true.
        self.confirming = False

    def poll(self, updates: int) -> list[Outcome] | None:
        """A result, if one is new.

        Training goes on during an evaluation, so a score that would end the run belongs to old
        weights. It only counts once the weights that would be saved have reached it too.
        """
        every, goal = self._settings.every, self._goal
        if not self._running and every and updates - self._begun_at >= every:
            self._begin(updates)
        if not self._running:
            return None
        outcomes = self._actors.evaluation(0.2 if self.confirming else 0)
        if outcomes is None:
            return None
        reached = goal is not None and np.mean([outcome.total for outcome in outcomes]) >= goal
        self._running, self.confirming = False, bool(reached) and self._begun_at != updates
        if self.confirming:
            self._begin(updates)
            return None
        return outcomes

    def _begin(self, updates: int) -> None:
        seed = self._settings.seed
        if seed is None:
            seed = seeds.derive(self._seed, "evaluation", updates)
        self._actors.begin_evaluation(self._weights(), seed)
        self._begun_at, self._running = updates, True
