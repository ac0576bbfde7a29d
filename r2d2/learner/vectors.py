"""A learner's variables as a few vectors, so that they cross to another process in one piece."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor


class Vectors:
    """One for each dtype."""

    def __init__(self, variables: Sequence[Any], device: str) -> None:
        groups = defaultdict[Any, list[Any]](list)
        for variable in variables:
            groups[tf.as_dtype(variable.dtype)].append(variable)
        sizes = [[math.prod(x.shape) for x in own] for own in groups.values()]

        def read() -> list[Tensor]:
            with tf.device(device):
                return [tf.concat([tf.reshape(x, [-1]) for x in own], 0) for own in groups.values()]

        def write(*vectors: Tensor) -> None:
            with tf.device(device):
                for own, lengths, vector in zip(groups.values(), sizes, vectors, strict=True):
                    for variable, part in zip(own, tf.split(vector, lengths), strict=True):
                        variable.assign(tf.reshape(part, variable.shape))

        specs = [tf.TensorSpec([sum(own)], dtype) for dtype, own in zip(groups, sizes, strict=True)]
        self._read = tf.function(read, autograph=False).get_concrete_function()
        self._write = tf.function(write, autograph=False).get_concrete_function(*specs)

    def read(self) -> list[np.ndarray]:
        return [vector.numpy() for vector in self._read()]

    def write(self, vectors: Sequence[np.ndarray]) -> None:
        self._write(*map(tf.constant, vectors))
