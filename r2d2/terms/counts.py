"""Curiosity from counts of visits, in hashed tiles of the observation (after Tang et al. 2017)."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Batch, Steps, Tensor
from r2d2.losses.statistics import masked_mean
from r2d2.networks.inputs import rows_of
from r2d2.terms.curiosity import first_visits
from r2d2.terms.term import Addition, Forward, Term

SLOT_BITS = 16
_FIRST_VISIT = 100.0  # A hundred visits bring the bonus to `curiosity.scale`.
_TUPLES = 4, 8  # The fewest and the most numbers that a tiling reads.
_TILINGS = 16, 1024  # The same for the tilings. Each costs a lookup for every step.
_MIX = np.int32(-1640531535)  # 2^32 over the golden ratio.


class Counts(Term):
    """Each tiling reads a few of the observation's numbers, and counts the steps in each tile.

    The bonus is Σ 1 / count: with a root, a path to a rare tile hardly stands out (Ménard et al.
    2021). Noise soon fills the few tiles of the tilings that read it, so it neither pays for
    long nor hides what is rare in the others.
    """

    name = "curiosity"

    def build(self) -> None:
        size = self.numbers(self.agent.model.example()).shape[-1]
        random = np.random.RandomState(0)  # Its draws stay the same in every NumPy.
        each = int(np.clip(-(-size // 256), *_TUPLES))
        tilings = int(np.clip(-(-size // each), *_TILINGS))
        rounds = [random.permutation(size) for _ in range(-(-tilings * each // size))]
        self.read = np.concatenate(rounds)[: tilings * each].reshape(tilings, each).T
        self._repeats = max(tilings * each / size, 1.0)  # Of each number, in a small observation.
        self.offsets = random.uniform(0, 1, self.read.shape).astype(np.float32)
        self._factors = random.randint(2**31, size=(each + 1, tilings), dtype=np.int32) | 1
        self.counts = tf.Variable(tf.zeros([2**SLOT_BITS]), trainable=False)
        # How often two steps differed in each number, and the sum of those squares.
        self.differences = tf.Variable(tf.zeros([2, size]), trainable=False)

    def variables(self) -> dict[str, Any]:
        return {"curiosity.counts": self.counts, "curiosity.differences": self.differences}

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

    def reward(self, batch: Batch) -> Tensor:
        """It is not standardized, so that it only falls.

        Values lag behind their targets, those of rare actions most. Under a falling bonus that is
        optimism. Under a rising one, the usual action would look best for ever.
        """
        steps, slots = batch.sequence, self.slots(batch.sequence)
        rarity = tf.reduce_sum(1 / (1 + tf.gather(self.counts, slots)), -1) / self._repeats
        rarity = tf.minimum(rarity, 1.0)
        if not self.settings.revisits:
            whole = tf.reduce_sum(slots, -1)
            rarity *= first_visits(whole[:, None] == whole, steps.first)
        mean = masked_mean(rarity[1:], batch.trained) if self.settings.centred else 0.0
        return _FIRST_VISIT * self.settings.scale * (rarity[1:] - mean)

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        slots = self.slots(batch.sequence)[1:]
        seen = tf.cast(batch.sequence.valid[1:], tf.float32) * batch.once  # First rows too.
        weights = tf.broadcast_to(seen[..., None], tf.shape(slots))
        visits = tf.math.unsorted_segment_sum(weights, slots, 2**SLOT_BITS)
        return Addition(statistics=[visits, self._differences(batch.sequence)])

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        if not self.differences.numpy().any():
            self.differences.assign(total([self._differences(batch.sequence)])[0])

    def absorb(self, statistics: list[Tensor]) -> None:
        self.counts.assign_add(statistics[0])
        self.differences.assign_add(statistics[1])

    def _differences(self, steps: Steps) -> Tensor:
        """Between each row and the one that is half a batch away."""
        x, valid = self.numbers(steps), tf.cast(rows_of(steps.valid), tf.float32)[:, None]
        half = x.shape[0] // 2
        gap = (x[:half] - x[-half:]) * valid[:half] * valid[-half:]
        return tf.stack([tf.reduce_sum(y, 0) for y in (tf.cast(gap != 0, tf.float32), gap**2)])
