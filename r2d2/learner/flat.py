"""Named tensors as one vector, for a collective or a copy, whose cost is for each tensor."""

import math
from typing import Any

import tensorflow as tf

from r2d2.data.batch import Tensor


def joined(nest: Any) -> Tensor:
    return tf.concat([tf.reshape(tf.cast(x, tf.float32), [-1]) for x in tf.nest.flatten(nest)], 0)


def split_like(nest: Any, flat: Tensor) -> Any:
    """The inverse of `joined`, for the names and shapes of `nest`."""
    shapes = [x.shape for x in tf.nest.flatten(nest)]
    parts = tf.split(flat, [math.prod(shape) for shape in shapes])
    return tf.nest.pack_sequence_as(nest, list(map(tf.reshape, parts, shapes)))
