"""Gathers the rows of a batch of environments into whole episodes."""

from collections.abc import Sequence

import numpy as np

from r2d2.data.episodes import Episode
from r2d2.data.spec import Arrays, EnvSpec


class Recorder:
    def __init__(self, spec: EnvSpec, count: int) -> None:
        self._names = list(spec.observation_fields())
        self._open: list[list[list[np.ndarray]]] = [[] for _ in range(count)]

    def add(
        self,
        row: Arrays,
        rewards: np.ndarray,
        actions: Sequence[np.ndarray],
        which: np.ndarray | None = None,
    ) -> list[tuple[int, Episode]]:
        """The episodes that this row ends, each with its stream."""
        columns = [rewards, *(row[name] for name in self._names), *actions]
        ended = []
        for place, env in enumerate(range(len(self._open)) if which is None else which.tolist()):
            rows = self._open[env]
            if row["first"][place]:
                if len(rows) > 1:  # A crash cut it short.
                    ended.append((env, self._episode(rows, False)))
                rows.clear()
            elif not rows:  # Its episode was cut, and its batch cannot reset it.
                continue
            rows.append([column[place].copy() for column in columns])
            if row["last"][place]:
                ended.append((env, self._episode(rows, bool(row["terminal"][place]))))
                rows.clear()
        return ended

    def _episode(self, rows: list[list[np.ndarray]], terminated: bool) -> Episode:
        reward, *stacked = map(np.stack, zip(*rows, strict=True))
        observations = dict(zip(self._names, stacked, strict=False))
        taken = [values[:-1] for values in stacked[len(self._names) :]]
        return Episode(observations, taken, reward[1:], terminated)
