"""Draws slots in proportion to their weights."""

import numpy as np

_FANOUT = 32  # Wide, because a level costs a few NumPy calls whatever its width.


class SumTree:
    """Parents are summed anew from their children, never adjusted, so errors cannot build up."""

    def __init__(self, size: int) -> None:
        self._levels: list[np.ndarray] = []  # Leaves first, each as [nodes above, _FANOUT].
        while not self._levels or size > 1:
            size = -(-size // _FANOUT)
            self._levels.append(np.zeros((size, _FANOUT)))

    @property
    def total(self) -> float:
        return float(self._levels[-1].sum())

    def get(self, slots: np.ndarray) -> np.ndarray:
        return self._levels[0].reshape(-1)[slots]

    def set(self, slots: np.ndarray, weights: np.ndarray | float) -> None:
        for level in self._levels:
            level.reshape(-1)[slots] = weights
            slots = slots // _FANOUT
            weights = level[slots].sum(1)

    def find(self, fractions: np.ndarray) -> np.ndarray:
        """The slot at each fraction of the total weight. Never one whose weight is zero."""
        rows = np.arange(len(fractions))
        slots, remaining = np.zeros_like(rows), fractions * self.total
        for level in reversed(self._levels):
            children = level[slots]
            ends = children.cumsum(1)
            # Rounding can leave a target just past its node's last child.
            remaining = np.clip(remaining, 0, np.nextafter(ends[:, -1], 0))
            child = (ends <= remaining[:, None]).sum(1)
            remaining = remaining - (ends[rows, child] - children[rows, child])
            slots = slots * _FANOUT + child
        return slots
