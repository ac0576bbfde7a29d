"""Picks one of an agent's policies for each episode, by the task's own returns."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.envs.streams import Outcome

_MEMORY = 200  # Episodes. The policies change, so older returns count for less.


class Bandit:
    """Thompson sampling on discounted returns, which needs no constant in the task's units.

    A share of the episodes goes to all policies alike: one that explores earns least, until it
    finds something.
    """

    def __init__(self, arms: int, even_share: float, seed: int) -> None:
        self._even_share, self._seed, self._episodes = even_share, seed, 0
        self._sums = np.zeros((3, arms))  # Of 1, of the returns and of their squares.

    def draw(self, envs: int) -> np.ndarray:
        """A function of its state, so that all ranks and a resumed run agree."""
        random = np.random.default_rng([self._seed, self._episodes])
        counts, totals, squares = self._sums + np.array([[1e-9], [0], [0]])
        means = totals / counts
        variance = max((squares - totals * means).sum() / counts.sum(), 0)
        # Rounding must not break a tie.
        spread = np.sqrt(variance / counts) + 1e-6 * np.abs(means).max() + 1e-30
        best = random.normal(means, spread, (envs, len(means))).argmax(1)
        evenly = (random.random(envs) < self._even_share) | (counts.min() < 0.1)
        return np.where(evenly, random.integers(len(means), size=envs), best)

    def learn(self, outcomes: Sequence[Outcome], version: int) -> None:
        sums = self._sums.copy()  # Another thread may be drawing.
        for outcome in (x for x in outcomes if x.context):  # In a game, we may have had no seat.
            sums *= 1 - 1 / _MEMORY
            sums[:, int(outcome.context["policy"])] += 1, outcome.total, outcome.total**2
        self._sums, self._episodes = sums, self._episodes + len(outcomes)

    def draws(self, clock: int) -> dict[str, Any]:
        return {}

    def metrics(self, clock: int) -> dict[str, float]:
        (counts, totals, _), found = self._sums, {}
        for arm in counts.nonzero()[0]:
            found[f"bandit/share/{arm}"] = float(counts[arm] / counts.sum())
            found[f"bandit/return/{arm}"] = float(totals[arm] / counts[arm])
        return found

    def save(self) -> Any:
        return {"sums": self._sums, "episodes": self._episodes}

    def restore(self, saved: Any) -> None:
        self._sums, self._episodes = saved["sums"], saved["episodes"]
