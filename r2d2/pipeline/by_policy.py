"""Gives each policy its own segments of a batch, under its own names."""

import numpy as np

from r2d2.data.segment import SegmentSpec, count
from r2d2.data.spec import Arrays
from r2d2.pipeline.mixer import Mixed


class PolicyView:
    def __init__(self, index: int, spec: SegmentSpec, aliases: dict[str, str]) -> None:
        """A run's only policy has no aliases, and sees every segment as it is."""
        self._index, self._spec, self._aliases = index, spec, aliases

    def places(self, segments: Arrays) -> np.ndarray:
        if not self._aliases:
            return np.arange(count(segments))
        return (segments["policy"][:, -1] == self._index).nonzero()[0]

    def of(self, mixed: Mixed, places: np.ndarray, size: int) -> Mixed:
        """Padded to `size` segments."""
        if not self._aliases:
            return mixed

        def padded(values: np.ndarray, fill: int = 0) -> np.ndarray:
            own = np.full((size, *values.shape[1:]), fill, values.dtype)
            own[: len(places)] = values[places]
            return own

        whole = mixed.segments | {"state": mixed.segments["state"][:, : self._spec.state_size]}
        segments = {
            name: padded(whole[self._aliases.get(name, name)]) for name in self._spec.fields()
        }
        segments["stream"] = padded(whole["stream"], -1)  # Padding has no age.
        return Mixed(segments, *map(padded, mixed[1:]))
