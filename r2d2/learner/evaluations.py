"""Keeps evaluations going beside training. Rank 0 alone has one of these."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from r2d2.config.supervision import EvalSettings
from r2d2.envs.batch import Outcome
from r2d2.learner.actors import Actors
from r2d2.learner.progress import Progress
from r2d2.system import seeds


class Result(NamedTuple):
    outcomes: list[Outcome]
    score: float
    updates: int
    weights: np.ndarray
    confirmed: bool  # It has reached the goal on fresh episodes, and training has stood still.


class Evaluations:
    """A score that reaches the goal is of old weights, and may be the luckiest of many.

    So it only counts once the weights that would be saved have reached it again, on new episodes.
    """

    def __init__(
        self,
        settings: EvalSettings,
        goal: float | None,
        seed: int,
        actors: Actors,
        weights: Callable[[], np.ndarray],
        progress: Progress,
        window: int,
    ) -> None:
        """`window` is the number of episodes in train_return, and the least that confirm."""
        self._settings, self._goal, self._seed = settings, goal, seed
        self._actors, self._weights = actors, weights
        self._progress, self._window = progress, window
        self._begun_at = progress.counts["updates"]
        self._playing: np.ndarray | None = None
        self._not_before = 0  # Episodes. Where a train_return has misled, a new one is waited for.
        self._misled = 0
        self.confirming = False  # Training is paused while this is true.

    def poll(self, updates: int, settle: Callable[[], int] | None = None) -> Result | None:
        """A result, if one is new. `settle` waits for the updates under way, and counts all."""
        settle = settle or (lambda: updates)
        every, progress = self._settings.every, self._progress
        if self._playing is None and every and updates - self._begun_at >= every:
            self._begin(updates, confirming=False)
        new = progress.counts["episodes"] >= self._not_before and updates > self._begun_at
        if self._playing is None and not every and new and self._reaches(progress.score):
            self._begin(settle(), confirming=True)
        if self._playing is None:
            return None
        outcomes = self._actors.evaluation(0.2 if self.confirming else 0)
        if outcomes is None:
            return None
        score = float(np.mean([outcome.total for outcome in outcomes]))
        confirmed = self.confirming and self._reaches(score)
        result = Result(outcomes, score, self._begun_at, self._playing, confirmed)
        if self.confirming:  # Ever more seldom, so that confirming never takes most of the time.
            self._misled += 1
            self._not_before = progress.counts["episodes"] + self._window * self._misled // 2
        self._playing, self.confirming = None, not self.confirming and self._reaches(score)
        if self.confirming:
            self._begin(settle(), confirming=True)
        return result

    def _reaches(self, score: float | None) -> bool:
        return score is not None and self._goal is not None and score >= self._goal

    def _begin(self, updates: int, confirming: bool) -> None:
        seed, episodes = self._settings.seed, self._settings.episodes
        if seed is None or confirming:
            seed = seeds.derive(self._seed, "confirming" if confirming else "evaluation", updates)
        if not self._settings.every:
            episodes = max(episodes, self._window)
        self._begun_at, self._playing, self.confirming = updates, self._weights(), confirming
        self._actors.begin_evaluation(self._playing, seed, episodes)
