"""Cuts streams of rows into segments."""

from typing import Any

import numpy as np

from r2d2.data.segment import FLAGS, SegmentSpec
from r2d2.data.spec import Arrays


class Cutter:
    """Takes a row of some streams at a time, and gives a segment of each every `stride` rows.

    A stream starts with padding where the burn-in would be, so that every step is trained on.
    """

    def __init__(self, spec: SegmentSpec, streams: np.ndarray) -> None:
        self._spec, self._streams, size = spec, streams.astype(np.int64), len(streams)
        self._rows = {name: f.zeros(size, spec.rows) for name, f in spec.row_fields().items()}
        self._filled, self._offsets = np.full(size, spec.lead), np.zeros(size, np.int64)
        # A ring of the states at which the segments under way began.
        under_way = (spec.burn_in + spec.length) // spec.stride + 1
        self._states = np.zeros((size, under_way, spec.state_size), np.float32)
        self._all = np.arange(size)

    def add(
        self, row: Arrays, state: np.ndarray, version: int, which: np.ndarray | None = None
    ) -> Arrays | None:
        """`state` is the one before the row. A field that `row` lacks is left zero.

        `which` is None if every row is of all streams.
        """
        spec, streams = self._spec, self._all if which is None else which
        at: Any = (
            (slice(None), int(self._filled[0])) if which is None else (which, self._filled[which])
        )
        for name, rows in self._rows.items():
            rows[at] = row.get(name, 0)
        if np.count_nonzero(starts := (at[1] - spec.history) % spec.stride == 0):
            own = streams[starts].ravel()
            first = self._offsets[own] + self._filled[own] - spec.history
            self._states[own, self._slot(first)] = state if which is None else state[starts]
        self._filled[at[0]] += 1
        full = at[1] + 1 == spec.rows
        return self._cut(streams[full].ravel(), version) if np.count_nonzero(full) else None

    def finish(self, version: int) -> Arrays:
        """Truncates each stream at its newest row, and cuts the steps that no segment has yet."""
        spec = self._spec
        known = np.where(self._offsets > 0, spec.rows - spec.stride, spec.lead + 1)
        unsent = (self._filled > known).nonzero()[0]
        for stream, end in zip(unsent, self._filled[unsent], strict=True):
            for name, rows in self._rows.items():  # Padding keeps its stream's policy and task.
                rows[stream, end:] = 0 if name in (*FLAGS, "reward") else rows[stream, end - 1]
            self._rows["last"][stream, end - 1] = True
        return self._cut(unsent, version)

    def retract(self) -> None:
        """Forgets the newest row, which was of all streams and is to be added again."""
        self._filled -= 1

    def _slot(self, offsets: np.ndarray) -> np.ndarray:
        return offsets // self._spec.stride % self._states.shape[1]

    def _cut(self, full: np.ndarray, version: int) -> Arrays:
        spec, offsets = self._spec, self._offsets[full]
        segments = {name: rows[full] for name, rows in self._rows.items()}
        for name in spec.env.action_fields():
            segments[name][segments["last"]] = 0  # The environment never took it.
        for name, rows in self._rows.items():
            rows[full, : -spec.stride] = segments[name][:, spec.stride :]
        self._filled[full] -= spec.stride
        self._offsets[full] += spec.stride
        return segments | {
            "state": self._states[full, self._slot(offsets)],
            "version": np.full(len(full), version, np.int64),
            "stream": self._streams[full],
            "offset": offsets,
        }


def cut_episode(spec: SegmentSpec, rows: Arrays, stream: int) -> Arrays:
    """One episode as a stream of its own, padded at its end, with zero states."""
    steps = len(rows["reward"]) - 1
    offsets = spec.stride * np.arange(1 + len(range(spec.length, steps, spec.stride)))
    places = offsets[:, None] + np.arange(spec.rows)
    segments = {}
    for name, field in spec.row_fields().items():
        padded = field.zeros(offsets[-1] + spec.rows)
        if name in rows:
            padded[spec.lead : spec.lead + steps + 1] = rows[name]
        segments[name] = padded[places]
    return segments | {
        "state": np.zeros((len(offsets), spec.state_size), np.float32),
        "version": np.zeros_like(offsets),
        "stream": np.full_like(offsets, stream),
        "offset": offsets,
    }
