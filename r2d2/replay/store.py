"""Prioritized replay of segments (Schaul et al. 2016)."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from r2d2.data.segment import SegmentSpec, count
from r2d2.data.spec import Arrays
from r2d2.replay.blocks import Blocks, blocks_per_segment
from r2d2.replay.sum_tree import SumTree

LEAST_PRIORITY = 1e-6  # So that every segment can still be drawn.
_UNPACKED_BYTES = 16 * 2**20


class Sample(NamedTuple):
    segments: Arrays
    keys: np.ndarray  # int64. A key is never used twice, so a late priority cannot land wrongly.
    weights: np.ndarray  # Importance weights; the largest of a sample is 1.
    unseen: np.ndarray  # bool. No batch has had the segment before.

    @classmethod
    def fresh(cls, segments: Arrays, keys: np.ndarray) -> "Sample":
        return cls(segments, keys, np.ones(len(keys), np.float32), np.ones(len(keys), bool))


def blocks_needed(spec: SegmentSpec, steps: int, streams: int) -> int:
    return -(-steps // spec.stride) + streams * (blocks_per_segment(spec) - 1) + 1


def bytes_needed(spec: SegmentSpec, blocks: int, packed_row_bytes: float) -> int:
    """`packed_row_bytes` is the size of one row's images after compression."""
    fields, images = spec.fields(), spec.env.image_names()
    rows = spec.row_fields()
    plain = sum(field.nbytes for name, field in rows.items() if name not in images)
    own = sum(field.nbytes for name, field in fields.items() if name not in rows)
    index = 16 + 4 * blocks_per_segment(spec) + 60 * len(images)
    return int(blocks * (spec.stride * (plain + packed_row_bytes) + own + index))


class ReplayBuffer:
    """Holds up to `capacity` blocks of rows, and drops the oldest segments first.

    A change of `alpha` reaches each segment with its next priority.
    """

    def __init__(
        self, spec: SegmentSpec, capacity: int, alpha: float, seed: int, first_key: int = 0
    ) -> None:
        self.spec, self._capacity, self.alpha = spec, capacity, alpha
        self._blocks = Blocks(spec, capacity)
        rows = spec.row_fields()
        self._own = {k: f.zeros(capacity) for k, f in spec.fields().items() if k not in rows}
        self._slots = np.zeros((capacity, self._blocks.span), np.int32)
        self._tree, self._unseen = SumTree(capacity), np.zeros(capacity, bool)
        self._random = np.random.default_rng(seed)
        self.oldest = self.next_key = first_key  # Keys count the segments ever added.
        self.top_priority = 1.0

    def __len__(self) -> int:
        return self.next_key - self.oldest

    @property
    def steps(self) -> int:
        return len(self) * self.spec.stride

    @property
    def full(self) -> bool:
        return self.oldest > 0

    def add(self, segments: Arrays, priorities: np.ndarray | None = None) -> np.ndarray:
        """Gives the segments' keys. Without priorities, they get the highest seen so far."""
        keys, oldest = self.next_key + np.arange(count(segments)), self.oldest
        for row in range(len(keys)):
            while self._blocks.free < self._blocks.span or len(self) == self._capacity:
                self._blocks.release(self._slots[self.oldest % self._capacity].tolist())
                self.oldest += 1
            self._slots[self.next_key % self._capacity] = self._blocks.put(segments, row)
            self.next_key += 1
        self._tree.set(np.arange(oldest, self.oldest) % self._capacity, 0.0)
        kept = keys >= self.oldest
        slots = keys[kept] % self._capacity
        for name, values in self._own.items():
            values[slots] = segments[name][kept]
        self._tree.set(slots, self.top_priority**self.alpha)
        self._unseen[slots] = True
        if priorities is not None:
            self.update(keys, priorities)
        return keys

    def sample(self, size: int, beta: float, newest_of: int = 1) -> Sample:
        """Each segment is the newest of some draws. The weights undo only the priorities."""
        slots = self._tree.find(self._random.random(newest_of * size))
        drawn = self.oldest + (slots - self.oldest) % self._capacity
        keys = drawn.reshape(newest_of, size).max(0)
        chances = self._tree.get(keys % self._capacity)
        weights = ((chances.min() / chances) ** beta).astype(np.float32)
        return Sample(self.get(keys), keys, weights, self.see(keys))

    def see(self, keys: np.ndarray) -> np.ndarray:
        """True where a key comes for the first time ever."""
        slots, once = keys % self._capacity, np.zeros(len(keys), bool)
        once[np.unique(slots, return_index=True)[1]] = True
        unseen, self._unseen[slots] = once & self._unseen[slots], False
        return unseen

    def get(self, keys: np.ndarray) -> Arrays:
        slots = keys % self._capacity
        own = {name: values[slots] for name, values in self._own.items()}
        return self._blocks.get(self._slots[slots]) | own

    def update(self, keys: np.ndarray, priorities: np.ndarray) -> None:
        """Ignores segments that are gone, and priorities that are not finite."""
        usable = (keys >= self.oldest) & np.isfinite(priorities)
        priorities = np.maximum(priorities[usable].astype(np.float64), LEAST_PRIORITY)
        self.top_priority = priorities.max(initial=self.top_priority)
        self._tree.set(keys[usable] % self._capacity, priorities**self.alpha)

    def set_weights(self, keys: np.ndarray, weights: np.ndarray) -> None:
        """Weights are priorities to the power of alpha, as `save` gives them. They were seen."""
        kept = keys >= self.oldest
        self.see(keys[kept])
        self._tree.set(keys[kept] % self._capacity, weights[kept])

    def save(self) -> dict[str, Any]:
        """All but the segments, which `pack` gives."""
        return {
            "oldest": self.oldest,
            "weights": self._tree.get(np.arange(self.oldest, self.next_key) % self._capacity),
            "top_priority": float(self.top_priority),
            "random": self._random.bit_generator.state,
        }

    def restore(self, saved: dict[str, Any]) -> None:
        """All but the segments and their weights."""
        self.top_priority, self._random.bit_generator.state = saved["top_priority"], saved["random"]

    def pack(self, first: int, end: int) -> Arrays:
        """A copy of the segments with these keys, with the rows that they share once."""
        slots = np.arange(first, end) % self._capacity
        blocks, places = np.unique(self._slots[slots], return_inverse=True)
        own = {name: values[slots] for name, values in self._own.items()}
        return self._blocks.pack(blocks) | own | {"blocks": places.reshape(len(slots), -1)}


def unpack(
    spec: SegmentSpec, arrays: Arrays, rows: np.ndarray
) -> Iterator[tuple[np.ndarray, Arrays]]:
    """Some of the segments that `Replay.pack` gave, a few at a time, with their rows."""
    blocks, fields = Blocks.unpack(spec, arrays), spec.fields()
    size = max(1, _UNPACKED_BYTES // sum(field.nbytes for field in fields.values()))
    for start in range(0, len(rows), size):
        part = rows[start : start + size]
        own = {name: arrays[name][part] for name in fields.keys() - spec.row_fields().keys()}
        yield part, blocks.get(arrays["blocks"][part]) | own
