"""Layers for sets and graphs. None has a weight that depends on the number of items."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers

from r2d2.data.batch import Tensor
from r2d2.networks.inputs import rows_of
from r2d2.networks.torsos import relu

_ROUNDS = 2  # Of messages, so a node sees its neighbours' neighbours.
_MESSAGE_SIZE = 16
_SCORE_UNITS = 64


def _each(layer: Any, x: Tensor) -> Tensor:
    """Of `[rows, items, features]`. As one matrix, its gradient is one product too."""
    result = layer(rows_of(x))
    return tf.reshape(result, [-1, x.shape[1], result.shape[-1]])


class SetTorso(layers.Layer):
    """Encodes each item alone, then pools in ways that no order affects (Zaheer et al. 2017).

    Learned attention picks items out, the maximum tells what is there at all, and the count how
    much of it. It is given the items and their flags.
    """

    def __init__(self, hidden: Sequence[int]) -> None:
        super().__init__()
        widths = [*hidden, *hidden[-1:]] if len(hidden) == 1 else hidden
        self.dense = [relu(layers.Dense, width) for width in widths or [64]]
        self.score = layers.Dense(1, use_bias=False)

    def encode(self, given: list[Tensor]) -> Tensor:
        """Each item's features, which are never negative."""
        x = given[0]
        for dense in self.dense:
            x = _each(dense, x)
        return x

    def call(self, given: list[Tensor]) -> list[Tensor]:
        """The pooled features, and each item's."""
        present = given[1]
        x = self.encode(given) * present[..., None]  # So padding cannot win the maximum.
        attention = tf.nn.softmax(_each(self.score, x)[..., 0] - 3e4 * (1 - present))[..., None]
        count = tf.math.log(1 + tf.reduce_sum(present, 1, keepdims=True))
        return [tf.concat([tf.reduce_sum(attention * x, 1), tf.reduce_max(x, 1), count], -1), x]


class MessageRound(layers.Layer):
    """Each edge makes a message for either end, from both ends (Gilmer et al. 2017)."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.of_nodes = layers.Dense(4 * _MESSAGE_SIZE, kernel_initializer="he_uniform")
        self.of_edges = layers.Dense(2 * _MESSAGE_SIZE, use_bias=False)
        self.update = relu(layers.Dense, width)

    def call(self, nodes: Tensor, edges: Tensor, ends: list[Tensor]) -> Tensor:
        """`ends` are the sources and the targets, each as `[rows, edges, nodes]` of flags."""
        parts = tf.split(_each(self.of_nodes, nodes), 2, -1)
        total = ends[0] @ parts[0] + ends[1] @ parts[1] + _each(self.of_edges, edges)
        heard = [nodes]
        for end, message in zip(ends, tf.split(tf.nn.relu(total), 2, -1), strict=True):
            degree = tf.reduce_sum(end, 1)[..., None]
            heard.append(tf.matmul(end, message, transpose_a=True) / tf.maximum(degree, 1))
            heard.append(tf.math.log(1 + degree))
        return _each(self.update, tf.concat(heard, -1))


class GraphTorso(SetTorso):
    """It is also given the edges, whose last two features are their nodes, and their flags."""

    def __init__(self, hidden: Sequence[int]) -> None:
        super().__init__(hidden)
        self.rounds = [MessageRound(self.dense[-1].units) for _ in range(_ROUNDS)]

    def encode(self, given: list[Tensor]) -> Tensor:
        x = super().encode(given)
        edges, present = given[2], given[3][..., None]
        features = tf.concat([edges[..., :-2], present], -1)
        places = np.arange(x.shape[1], dtype=np.float32)
        links = tf.split(edges[..., -2:], 2, -1)
        ends = [tf.cast(tf.equal(link, places), x.dtype) * present for link in links]
        for own in self.rounds:
            x += own(x, features, ends)
        return x


class ItemScores(layers.Layer):
    """Scores each item in the light of all else that is known, as a pointer network does."""

    def __init__(self, scores: int) -> None:
        super().__init__()
        self.of_item = layers.Dense(_SCORE_UNITS, kernel_initializer="he_uniform")
        self.of_context = layers.Dense(_SCORE_UNITS, use_bias=False)
        small = keras.initializers.VarianceScaling(1e-2)
        self.last = layers.Dense(scores, use_bias=False, kernel_initializer=small)

    def call(self, items: Tensor, context: Tensor) -> Tensor:
        """`[rows, items, scores]`"""
        hidden = _each(self.of_item, items) + self.of_context(context)[:, None]
        return _each(self.last, tf.nn.relu(hidden))
