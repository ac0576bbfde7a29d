"""Running mean and variance, as weights, so that they reach actors, checkpoints and exports."""

import math
from typing import NamedTuple

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor


class Moments(NamedTuple):
    """Sums over rows, which ranks can add up. Deviations are from the normalizer's mean."""

    rows: Tensor
    deviation: Tensor
    square: Tensor


class Normalizer(keras.layers.Layer):
    def __init__(self, size: int, memory: float = math.inf) -> None:
        """With a `memory`, rows that are about so many rows old start to be forgotten."""
        super().__init__()
        self._memory = memory
        self.count = self.add_weight(shape=(), initializer="zeros", trainable=False)
        self.mean = self.add_weight(shape=(size,), initializer="zeros", trainable=False)
        self.variance = self.add_weight(shape=(size,), initializer="ones", trainable=False)

    def call(self, x: Tensor) -> Tensor:
        scaled = (x - self.mean.value) / tf.sqrt(self.variance.value + 1e-8)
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
        scale = tf.math.rsqrt(tf.reduce_mean(self.variance.value) + 1e-6)
        return (x - self.mean.value) * scale
