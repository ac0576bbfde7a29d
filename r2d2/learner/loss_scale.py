"""Keeps float16 gradients in range (Micikevicius et al. 2018)."""

import tensorflow as tf

from r2d2.data.batch import Tensor

_FIRST, _MOST = 2.0**15, 2.0**24
_STEPS_TO_DOUBLE = 1000


class LossScale:
    """It halves when a gradient overflows, and grows slowly while none does."""

    def __init__(self) -> None:
        self.variable = tf.Variable(_FIRST, trainable=False)

    def adjust(self, finite: Tensor) -> None:
        factor = tf.where(finite, 2 ** (1 / _STEPS_TO_DOUBLE), 0.5)
        self.variable.assign(tf.clip_by_value(self.variable * factor, 1.0, _MOST))
