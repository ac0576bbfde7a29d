"""Curiosity from counts of visits, in hashed tiles of the observation (after Tang et al. 2017)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Batch, Steps, Tensor
from r2d2.networks.inputs import rows_of
from r2d2.networks.normalizer import Normalizer
from r2d2.terms.curiosity import MEMORY_STEPS, first_visits, standardized_bonus
from r2d2.terms.term import Addition, Forward, Term

SLOT_BITS = 16
_TUPLE = 4  # Numbers that a tiling reads.
_TILINGS = 16, 2048  # The fewest and the most.
_MIX = np.int32(-1640531535)  # 2^32 over the golden ratio.


class Counts(Term):
    """Each tiling reads a few of the observation's numbers, and counts the steps in each tile.

    The bonus is √Σ 1 / count. Noise soon fills the few tiles of the tilings that read it, so it
    neither pays for long nor hides what is rare in the others.
    """

    name = "curiosity"

    def build(self) -> None:
        size = self.numbers(self.agent.model.example()).shape[-1]
        random = np.random.RandomState(0)  # Its draws stay the same in every NumPy.
        shape = int(np.clip(-(-size // _TUPLE), *_TILINGS)), _TUPLE
        rounds = [random.permutation(size) for _ in range(-(-shape[0] * _TUPLE // size))]
        self.read = np.concatenate(rounds)[: shape[0] * _TUPLE].reshape(shape).T
        self.offsets = random.uniform(0, 1, self.read.shape).astype(np.float32)
        self._factors = random.randint(2**31, size=(_TUPLE + 1, shape[0]), dtype=np.int32) | 1
        self.counts = tf.Variable(tf.zeros([2**SLOT_BITS]), trainable=False)
        # How often two steps differed in each number, and the sum of those squares.
        self.differences = tf.Variable(tf.zeros([2, size]), trainable=False)
        self.normalizer = Normalizer(1, MEMORY_STEPS)

    def variables(self) -> dict[str, Any]:
        own = {"curiosity.counts": self.counts, "curiosity.differences": self.differences}
        return super().variables() | own

    def numbers(self, steps: Steps) -> Tensor:
        """`float32[rows, size]`. They are not standardized, as tiles must stay where they are."""
        read, parts = self.agent.model.read, []
        for leaf in self.env.for_policy().observations:
            x, items = read.raw(steps, leaf), 1 if leaf.sequence is None else leaf.shape[0]
            parts.append(tf.reshape(x, [-1, items * int(np.prod(x.shape[1:]))]))
        return tf.concat(parts, -1)

    def widths(self) -> Tensor:
        """About half of a typical difference, in any units. As a power of 2 it seldom changes."""
        times, squares = tf.unstack(self.differences)
        typical = tf.where(times > 0, tf.sqrt(squares / tf.maximum(times, 1.0)), 1.0)
        return 2 ** tf.round(tf.math.log(typical + 1e-30) / np.log(2) - 1)

    def slots(self, steps: Steps) -> Tensor:
        """`int32[time, batch, tilings]`."""
        places, mixed = self.numbers(steps) / self.widths(), self._factors[-1]
        for read, offset, factor in zip(self.read, self.offsets, self._factors, strict=False):
            mixed += factor * tf.cast(tf.floor(tf.gather(places, read, axis=1) + offset), tf.int32)
        mixed = (mixed ^ tf.bitwise.right_shift(mixed, 15)) * _MIX
        slots = tf.bitwise.right_shift(mixed, 32 - SLOT_BITS) & (2**SLOT_BITS - 1)
        return tf.reshape(slots, [steps.first.shape[0], -1, self.read.shape[1]])

    def surprise_t(self, steps: Steps, slots: Tensor) -> Tensor:
        rarity = tf.sqrt(tf.reduce_sum(1 / (1 + tf.gather(self.counts, slots)), -1))
        if not self.settings.revisits:
            whole = tf.reduce_sum(slots, -1)
            rarity *= first_visits(whole[:, None] == whole, steps.first)
        return rarity[1:]

    def reward(self, batch: Batch) -> Tensor:
        surprise_t = self.surprise_t(batch.sequence, self.slots(batch.sequence))
        return standardized_bonus(surprise_t, self.normalizer, self.settings)

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        slots = self.slots(batch.sequence)
        surprise_t = self.surprise_t(batch.sequence, slots)
        statistics = {
            "visits": self._visits(batch, slots),
            "differences": self._differences(batch.sequence),
            "surprise": self.normalizer.moments(surprise_t, batch.trained),
        }
        return Addition(None, {"surprise": surprise_t}, statistics)

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        if not self.differences.numpy().any():
            self.differences.assign(total([self._differences(batch.sequence)])[0])

    def absorb(self, statistics: dict[str, Any]) -> None:
        self.counts.assign_add(statistics["visits"])
        self.differences.assign_add(statistics["differences"])
        self.normalizer.update(statistics["surprise"])

    def _visits(self, batch: Batch, slots: Tensor) -> Tensor:
        ones = tf.broadcast_to((batch.trained * batch.once)[..., None], tf.shape(slots[1:]))
        return tf.math.unsorted_segment_sum(ones, slots[1:], 2**SLOT_BITS)

    def _differences(self, steps: Steps) -> Tensor:
        """Between each row and the one that is half a batch away."""
        x, valid = self.numbers(steps), tf.cast(rows_of(steps.valid), tf.float32)[:, None]
        half = x.shape[0] // 2
        gap = (x[:half] - x[-half:]) * valid[:half] * valid[-half:]
        return tf.stack([tf.reduce_sum(y, 0) for y in (tf.cast(gap != 0, tf.float32), gap**2)])
