"""Running mean and variance, as weights, so that they reach actors, checkpoints and exports."""

import math

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor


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

    def moments(self, x: Tensor, weight: Tensor) -> Tensor:
        """Sums over rows that ranks can add up: of 1, the deviation and its square."""
        deviation, weight = x - self.mean.value, weight[:, None]
        terms = (weight, weight * deviation, weight * tf.square(deviation))
        return tf.concat([tf.reduce_sum(term, 0) for term in terms], 0)

    def update(self, moments: Tensor) -> None:
        deviation, square = tf.split(moments[1:], 2)
        count = self.count.value + moments[0]
        share = tf.maximum(count, 1.0)
        shift = deviation / share
        variance = (self.variance.value * self.count.value + square) / share - tf.square(shift)
        self.variance.assign(tf.where(count > 0, tf.maximum(variance, 0.0), 1.0))
        self.mean.assign_add(shift)
        self.count.assign(tf.minimum(count, self._memory))


class ImageNormalizer(Normalizer):
    """All pixels share one deviation. With its own, a pixel that seldom changes would be huge."""

    def call(self, x: Tensor) -> Tensor:
        scale = tf.math.rsqrt(tf.reduce_mean(self.variance.value) + 1e-6)
        return (x - self.mean.value) * scale
