"""A running mean of the acting network's weights: the policy that is scored and exported."""

import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.networks.parts import Weights


class WeightAverage:
    """Its window is a share of the run so far (Shamir and Zhang 2013), so it needs no limit.

    It removes the optimizer's noise, as a learning rate that falls to 0 does, at every update.
    """

    def __init__(self, weights: Weights, share: float) -> None:
        self._weights, self._share = weights if share else {}, share
        self.variables = {
            f"average.{name}": tf.Variable(weight.value, trainable=False)
            for name, weight in self._weights.items()
        }

    def restart(self) -> None:
        for mean, weight in zip(self.variables.values(), self._weights.values(), strict=True):
            mean.assign(weight.value)

    def follow(self, updates: Tensor) -> None:
        rate = 1 / (1 + self._share * tf.cast(updates - 1, tf.float32))
        for mean, weight in zip(self.variables.values(), self._weights.values(), strict=True):
            if mean.dtype.is_floating:
                mean.assign_add(tf.cast(rate, mean.dtype) * (weight.value - mean))
            else:
                mean.assign(weight.value)
