"""Summaries over the trained steps of `float32[T, batch]` tensors."""

import tensorflow as tf

from r2d2.data.batch import Tensor


def masked_mean(x: Tensor, trained: Tensor, axis: int | None = None) -> Tensor:
    return tf.reduce_sum(x * trained, axis) / tf.maximum(tf.reduce_sum(trained, axis), 1.0)


def explained_variance(prediction: Tensor, target: Tensor, trained: Tensor) -> Tensor:
    """1 for a perfect prediction, 0 for a constant one, and never under -1."""

    def variance(x: Tensor) -> Tensor:
        return masked_mean(tf.square(x - masked_mean(x, trained)), trained)

    return tf.maximum(1 - variance(target - prediction) / (variance(target) + 1e-8), -1.0)


def standardized(x: Tensor, trained: Tensor, least: Tensor = 0.0) -> Tensor:
    """A deviation under `least` is not enlarged."""
    centred = x - masked_mean(x, trained)
    variance = tf.maximum(masked_mean(tf.square(centred), trained), least * least)
    return centred * tf.math.rsqrt(variance + 1e-8)


def priority(error: Tensor, trained: Tensor, eta: float) -> Tensor:
    """`float32[batch]`: a blend of each segment's largest and mean absolute error."""
    size = tf.abs(error) * trained
    return eta * tf.reduce_max(size, 0) + (1 - eta) * masked_mean(size, trained, 0)
