"""The units of a value head. `terms/value_scaling.py` makes them follow its targets."""

from typing import NamedTuple

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.networks.normalizer import Moments, Normalizer

_MEMORY_STEPS = 50_000


class ValueMoments(NamedTuple):
    targets: Moments
    error: Tensor  # The sum of the targets less the values.


class ValueScale:
    """Small values are never enlarged, as before a first reward they are only noise."""

    def __init__(self, last_layer: keras.layers.Dense) -> None:
        self.layer, self.targets = last_layer, Normalizer(1, _MEMORY_STEPS)

    @property
    def deviation(self) -> Tensor:
        return tf.sqrt(tf.maximum(self.targets.variance.value, 1.0))

    def value(self, output: Tensor) -> Tensor:
        return output * self.deviation + self.targets.mean.value

    def moments(self, target_t: Tensor, value_t: Tensor, trained_t: Tensor) -> ValueMoments:
        error = tf.reduce_sum((target_t - value_t) * trained_t)
        return ValueMoments(self.targets.moments(target_t, trained_t), error)
