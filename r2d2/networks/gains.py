"""A learned gain for each input, with which a network can turn down what it does not need."""

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor

_PACE = 40.0  # Gains must settle before the other weights have memorized the noise.
_LEAST = 0.1  # An input that only matters later can still be learned from.


class Gains(keras.layers.Layer):
    """Their mean square stays 1, so one rises only as others fall."""

    def build(self, shape: tuple[int, ...]) -> None:
        self.logits = self.add_weight(shape=shape[-1:], initializer="zeros")

    def values(self) -> Tensor:
        shares = tf.nn.softmax(_PACE * self.logits.value) * self.logits.shape[0]
        return tf.sqrt(_LEAST**2 + (1 - _LEAST**2) * shares)

    def call(self, x: Tensor) -> Tensor:
        return x * self.values()
