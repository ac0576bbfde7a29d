"""Running mean and variance, as weights, so that they reach actors, checkpoints and exports."""

import math
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor

_PRECISION, _TINY = 1e-6, 1e-30  # Of float32: what varies less than this is only rounding.


class Moments(NamedTuple):
    """Sums over rows, which ranks can add up. Deviations are from the normalizer's mean."""

    rows: Tensor
    deviation: Tensor
    square: Tensor


class Normalizer(keras.layers.Layer):
    def __init__(
        self, size: int, memory: float = math.inf, unitless: bool = False, counts: Any = ()
    ) -> None:
        """With a `memory`, rows that are about so many rows old start to be forgotten.

        A `unitless` one has no least deviation of its own, so it reads tiny inputs as any others.
        """
        super().__init__()
        self._memory, self._unitless = memory, unitless
        self.count = self.add_weight(shape=counts, initializer="zeros", trainable=False)
        self.mean = self.add_weight(shape=(size,), initializer="zeros", trainable=False)
        self.variance = self.add_weight(shape=(size,), initializer="ones", trainable=False)

    def call(self, x: Tensor) -> Tensor:
        least = tf.square(_PRECISION * self.mean.value) + _TINY if self._unitless else 1e-8
        scaled = (x - self.mean.value) / tf.sqrt(self.variance.value + least)
        return tf.clip_by_value(scaled, -10.0, 10.0)

    def moments(self, x: Tensor, weight: Tensor) -> Moments:
        """`x` has `size` numbers for each of `weight`, which is 1 for a row that counts."""
        deviation = tf.reshape(x, [-1, self.mean.shape[0]]) - self.mean.value
        weight = tf.reshape(weight, [-1, 1])
        sums = (tf.reduce_sum(weight * term, 0) for term in (deviation, tf.square(deviation)))
        return Moments(tf.reduce_sum(weight), *sums)

    def update(self, moments: Moments) -> None:
        count = self.count.value + moments.rows
        share = tf.maximum(count, 1.0)
        shift = moments.deviation / share
        variance = (self.variance.value * self.count.value + moments.square) / share
        self.variance.assign(tf.where(count > 0, tf.maximum(variance - tf.square(shift), 0.0), 1.0))
        self.mean.assign_add(shift)
        self.count.assign(tf.minimum(count, self._memory))


class ImageNormalizer(Normalizer):
    """All pixels share one deviation. With its own, a pixel that seldom changes would be huge."""

    def call(self, x: Tensor) -> Tensor:
        mean, variance = self.mean.value, tf.reduce_mean(self.variance.value)
        if not self._unitless:
            return (x - mean) * tf.math.rsqrt(variance + 1e-6)
        least = tf.reduce_mean(tf.square(_PRECISION * mean)) + _TINY
        return tf.clip_by_value((x - mean) * tf.math.rsqrt(variance + least), -100.0, 100.0)


class RewardNormalizer(Normalizer):
    """Its unit is the root mean square of the rewards that are not 0. Their sign stays.

    Counting the zeros would make a reward larger the rarer it is.
    """

    def __init__(self) -> None:
        super().__init__(1)

    @property
    def unit(self) -> Tensor:
        return tf.sqrt(self.variance.value + tf.square(self.mean.value) + _TINY)[0]

    def call(self, x: Tensor) -> Tensor:
        """Before it has seen a reward, each is its own unit."""
        known = tf.minimum(self.count.value, 1.0)
        return x / (known * self.unit + (1 - known) * (tf.abs(x) + _TINY))


class Standardized(keras.layers.Layer):
    """Layer normalization without weights of its own: the next layer has them."""

    def call(self, x: Tensor) -> Tensor:
        x -= tf.reduce_mean(x, -1, keepdims=True)
        return x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-5)


class TaskNormalizer(Normalizer):
    """One number's statistics, for each task apart."""

    def __init__(self, tasks: int, memory: float = math.inf) -> None:
        super().__init__(tasks, memory, counts=(tasks,))

    def of(self, values: Tensor, task: Tensor) -> Tensor:
        """Each row's, of `values` by task."""
        return tf.reduce_sum(self._flags(task) * values, -1)

    def sums(self, x: Tensor, task: Tensor) -> Tensor:
        return tf.reduce_sum(
            tf.reshape(self._flags(task) * x[..., None], [-1, *self.mean.shape]), 0
        )

    def task_moments(self, x: Tensor, weight: Tensor, task: Tensor) -> Moments:
        deviation = x - self.of(self.mean.value, task)
        return Moments(*(self.sums(weight * x, task) for x in (1, deviation, tf.square(deviation))))

    def in_units(self, reward: Tensor, task: Tensor) -> Tensor:
        """As a RewardNormalizer has it."""
        unit = self.of(tf.sqrt(self.variance.value + tf.square(self.mean.value) + _TINY), task)
        known = self.of(tf.minimum(self.count.value, 1.0), task)
        return reward / (known * unit + (1 - known) * (tf.abs(reward) + _TINY))

    def _flags(self, task: Tensor) -> Tensor:
        return tf.cast(
            task[..., None] == tf.range(self.mean.shape[0], dtype=tf.float32), tf.float32
        )
