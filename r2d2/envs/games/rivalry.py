"""Tells from the returns of a game's players whether what one wins, another loses."""

from collections.abc import Sequence

import numpy as np

_OPPOSED_BELOW = -0.7  # The correlation of a player's return with another's, or the rest's.


class Rivalry:
    """It keeps sums over all games, so a verdict is not undone by a stretch of draws."""

    def __init__(self) -> None:
        self.decided = 0  # Games whose returns differ from the first game's.
        self._games = 0
        self._unequal = False
        self._zero_sum = True

    def add(self, returns: Sequence[float]) -> None:
        """One game's, by seat."""
        own = np.array(returns)
        if not self._games:
            self._first = own
            self._sums = 0 * own
            self._products = np.zeros((len(own),) * 2)
        self._games += 1
        self._unequal |= bool(own.max() > own.min())
        self._zero_sum &= bool(abs(own.sum()) <= 1e-6 * np.abs(own).sum())
        if (change := own - self._first).any():
            self.decided += 1
            self._sums += change
            self._products += np.outer(change, change)

    def verdict(self, least: int) -> bool | None:
        """Whether they are rivals, or None if that is open. A correlation needs `least` games."""
        if self._unequal and self._zero_sum:
            return True
        if self.decided < least:
            return None
        if not self._unequal:
            return False
        covariance = self._products - np.outer(self._sums, self._sums) / self._games
        seats = np.eye(len(covariance))
        sides = np.vstack([seats, 1 - seats])  # Each player, and all but each.
        covariance = sides @ covariance @ sides.T
        spread = np.sqrt(np.maximum(covariance.diagonal(), 0))
        opposed = covariance < _OPPOSED_BELOW * np.outer(spread, spread) - 1e-9 * covariance.max()
        return bool(opposed[: len(seats)].any()) or None
