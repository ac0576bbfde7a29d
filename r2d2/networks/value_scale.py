"""PopArt (van Hasselt et al. 2016): a value head that learns in units of its targets' spread."""

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.networks.normalizer import Normalizer

_MEMORY_STEPS = 50_000
_FOLLOW = 0.5  # The share of a batch's mean error that goes straight into the bias.


class ValueScale:
    """Small values are never enlarged, as before a first reward they are only noise.

    The level of the values is followed without a gradient. A network would learn it through its
    largest features, and the policy would then seek or shun whatever makes those large.
    """

    def __init__(self, last_layer: keras.layers.Dense) -> None:
        self._layer, self.targets = last_layer, Normalizer(1, _MEMORY_STEPS)

    @property
    def deviation(self) -> Tensor:
        return tf.sqrt(tf.maximum(self.targets.variance.value, 1.0))

    def value(self, output: Tensor) -> Tensor:
        return output * self.deviation + self.targets.mean.value

    def moments(self, target_t: Tensor, value_t: Tensor, trained_t: Tensor) -> Tensor:
        own = self.targets.moments(tf.reshape(target_t, [-1, 1]), tf.reshape(trained_t, [-1]))
        return tf.concat([own, [tf.reduce_sum((target_t - value_t) * trained_t)]], 0)

    def absorb(self, moments: Tensor) -> None:
        """Moves to new units, and changes the layer so that only the values' level moves."""
        layer, deviation = self._layer, self.deviation
        offset = self.value(layer.bias.value) + _FOLLOW * moments[-1] / tf.maximum(moments[0], 1.0)
        self.targets.update(moments[:-1])
        layer.kernel.assign(layer.kernel.value * (deviation / self.deviation))
        layer.bias.assign((offset - self.targets.mean.value) / self.deviation)
