"""A uniformly random policy that respects masks."""

import numpy as np

from r2d2.data.codec import by_choice, centre_and_radius, real_options
from r2d2.data.spec import Arrays, EnvSpec


class RandomActions:
    """Stands in for a `Stepper`. An unbounded element is drawn from -1 to 1, then clipped."""

    def __init__(self, spec: EnvSpec, seed: int) -> None:
        self._spec, self._real = spec, real_options(spec)
        self._random = np.random.default_rng(seed)

    def step(self, row: Arrays, which: object = None) -> tuple[list[np.ndarray], Arrays]:
        count, columns, used = len(row["first"]), [], 0
        scores = self._random.random((count, *self._real.shape)) + self._real + row.get("mask", 0)
        if picked := self._spec.picked:
            scores += row[picked.name("observation")][:, None]
        best = [own.argmax(1) for own in by_choice(self._spec, scores) if own.size]
        for leaf in self._spec.actions:
            low, high = leaf.bounds()
            if leaf.kind == "discrete":
                values = np.stack(best[used : used + leaf.size], 1) + low
                used += leaf.size
            else:
                centre, radius = centre_and_radius(leaf)
                values = centre + radius * self._random.uniform(-1, 1, (count, leaf.size))
            columns.append(values.clip(low, high).astype(leaf.dtype).reshape(count, *leaf.shape))
        return columns, {}
