"""Running mean and variance, as weights, so that they reach actors, checkpoints and exports."""

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor


class Normalizer(keras.layers.Layer):
    def __init__(self, size: int) -> None:
        super().__init__()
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
        shift = deviation / count
        variance = (self.variance.value * self.count.value + square) / count - tf.square(shift)
        self.variance.assign(tf.maximum(variance, 0.0))
        self.mean.assign_add(shift)
        self.count.assign(count)
