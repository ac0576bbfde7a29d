"""Cuts streams of rows into segments."""

from collections import deque
from collections.abc import Iterator

import numpy as np

from r2d2.data.segment import SegmentSpec, concatenate
from r2d2.data.spec import Arrays, Field


class Cutter:
    """Takes a row of several streams at a time, and gives a segment of each every `stride` rows.

    A stream starts with padding where the burn-in would be, so that every step is trained on.
    """

    def __init__(self, spec: SegmentSpec, streams: np.ndarray) -> None:
        self._spec, self._streams = spec, streams.astype(np.int64)
        fields = spec.row_fields()
        self._rows = {name: f.zeros(len(streams), spec.rows) for name, f in fields.items()}
        self._filled, self._added, self._offset = spec.lead, 0, 0
        self.zero_state = np.zeros((len(streams), spec.state_size), np.float32)
        in_padding = len(range(-spec.burn_in, 0, spec.stride))
        self._states = deque([self.zero_state] * in_padding)

    def add(
        self, row: Arrays, state: np.ndarray, version: int, which: None = None
    ) -> Arrays | None:
        """`state` is the one before the row. A field that `row` lacks is left zero."""
        if self._starts_a_segment():
            self._states.append(state)
        for name, rows in self._rows.items():
            rows[:, self._filled] = row.get(name, 0)
        self._filled += 1
        self._added += 1
        return self._cut(version) if self._filled == self._spec.rows else None

    def retract(self) -> None:
        """Forgets the newest row, which is to be added again."""
        self._filled, self._added = self._filled - 1, self._added - 1
        if self._starts_a_segment():
            self._states.pop()

    def _starts_a_segment(self) -> bool:
        return (self._added + self._spec.burn_in) % self._spec.stride == 0

    def _cut(self, version: int) -> Arrays:
        spec, segments = self._spec, self._rows
        for name in spec.env.action_fields():
            segments[name][segments["last"]] = 0  # The environment never took it.
        self._filled -= spec.stride
        self._rows = {name: np.empty_like(rows) for name, rows in segments.items()}
        for name, rows in segments.items():
            self._rows[name][:, : self._filled] = rows[:, spec.stride :]
        offset, self._offset = self._offset, self._offset + spec.stride
        return segments | {
            "state": self._states.popleft(),
            "version": np.full_like(self._streams, version),
            "stream": self._streams,
            "offset": np.full_like(self._streams, offset),
        }


class UnevenCutter:
    """For streams that go at their own pace: a row is of the streams in `which`."""

    def __init__(self, spec: SegmentSpec, streams: np.ndarray) -> None:
        self._spec, self._streams = spec, streams.astype(np.int64)
        fields = spec.row_fields() | {"state": Field((spec.state_size,), "float32")}
        self._rows = {name: f.zeros(len(streams), spec.rows) for name, f in fields.items()}
        self._filled = np.full(len(streams), spec.lead)
        self._offsets = np.zeros(len(streams), np.int64)

    def add(self, row: Arrays, state: np.ndarray, version: int, which: np.ndarray) -> Arrays | None:
        """A field that `row` lacks is left zero."""
        spec, row, places = self._spec, row | {"state": state}, self._filled[which]
        for name, rows in self._rows.items():
            rows[which, places] = row.get(name, 0)
        self._filled[which] += 1
        full = which[places + 1 == spec.rows]
        if not len(full):
            return None
        segments = {name: rows[full] for name, rows in self._rows.items()}
        for name, rows in self._rows.items():
            rows[full, : -spec.stride] = segments[name][:, spec.stride :]
        for name in spec.env.action_fields():
            segments[name][segments["last"]] = 0
        self._filled[full] -= spec.stride
        self._offsets[full] += spec.stride
        return segments | {
            "state": segments["state"][:, spec.history].copy(),
            "version": np.full(len(full), version, np.int64),
            "stream": self._streams[full],
            "offset": self._offsets[full] - spec.stride,
        }


def cut_episode(spec: SegmentSpec, rows: Arrays, stream: int) -> Arrays:
    """One episode as a stream of its own, padded at its end, with zero states."""
    cutter = Cutter(spec, np.array([stream]))
    steps = len(rows["reward"]) - 1
    needed = 1 + len(range(spec.length, steps, spec.stride))

    def padded() -> Iterator[Arrays]:
        for index in range(steps + 1):
            yield {name: values[index] for name, values in rows.items()}
        while True:
            yield {}

    cuts = filter(None, (cutter.add(row, cutter.zero_state, 0) for row in padded()))
    return concatenate([next(cuts) for _ in range(needed)])
