"""A core that attends to a bounded window of its episode's earlier steps."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.networks.cores import Core
from r2d2.networks.normalizer import Standardized

_HEADS = 2
_UNSEEN = -1e9


class Attention(Core):
    """Its state is the last `window` tokens, and then a flag for each that is of this episode.

    Tokens are their own keys and values, and every projection is on the query's side. So a step
    projects no old token again, and what is learned also holds for tokens in a stored state.
    """

    def __init__(self, size: int, window: int = 64, **kwargs: Any) -> None:
        super().__init__(size, **kwargs)
        self.window = window

    @property
    def state_size(self) -> int:
        return self.window * (self.size + 1)

    def build(self, inputs_shape: Any) -> None:
        size, dense = self.size, keras.layers.Dense
        self.embed, self.standardize = dense(size), Standardized()
        # For each head, what to look for, and a score for each distance.
        self.ask = dense(_HEADS * (size + self.window + 1), kernel_initializer="zeros")
        self.mix = dense(size, activation="relu")
        self.embed.build(inputs_shape)
        self.ask.build((None, size))
        self.mix.build((None, (1 + _HEADS) * size))

    def call(self, inputs: Tensor, first: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        time, size, window = first.shape[0], self.size, self.window
        keys = window + time

        def by_stream(rows: Tensor) -> Tensor:
            return tf.transpose(tf.reshape(rows, [time, -1, rows.shape[-1]]), [1, 0, 2])

        new = self.standardize(self.embed(inputs))
        old, flags = tf.split(state, [window * size, window], -1)
        tokens = tf.concat([tf.reshape(old, [-1, window, size]), by_stream(new)], 1)
        asked = tf.reshape(by_stream(self.ask(new)), [-1, time * _HEADS, size + window + 1])
        query, by_distance = tf.split(asked, [size, window + 1], -1)
        scores = tf.matmul(query * size**-0.5, tokens, transpose_b=True)
        scores = tf.reshape(scores, [-1, time, _HEADS, keys])
        scores += _skewed(tf.reshape(by_distance, [-1, time, _HEADS, window + 1]))

        # Episodes count from 0, which is that of the stored tokens. An empty place has -1.
        episode = tf.transpose(tf.cast(first, tf.float32)) @ np.tri(time, dtype=np.float32).T
        of_key = tf.concat([flags - 1, episode], 1)
        seen = tf.cast(tf.abs(episode[:, :, None] - of_key[:, None]) < 0.5, tf.float32)
        band = np.tri(time, keys, window, np.float32) - np.tri(time, keys, -1, np.float32)
        weights = tf.nn.softmax(scores + _UNSEEN * (1 - seen * band)[:, :, None])
        found = tf.reshape(weights, [-1, time * _HEADS, keys]) @ tokens
        found = tf.transpose(tf.reshape(found, [-1, time, _HEADS * size]), [1, 0, 2])
        outputs = self.mix(tf.concat([new, tf.reshape(found, [-1, _HEADS * size])], -1))

        flags = seen[:, -1, time:]
        kept = tf.reshape(tokens[:, time:] * flags[..., None], [-1, window * size])
        return outputs, tf.concat([kept, flags], -1)


def _skewed(scores: Tensor) -> Tensor:
    """Moves step t's scores t places right: `[batch, time, heads, window + 1]` to one for a key."""
    _, time, heads, width = scores.shape
    if time == 1:
        return scores
    keys = width + time - 1
    padded = tf.pad(tf.transpose(scores, [0, 2, 1, 3]), [[0, 0], [0, 0], [0, 0], [0, time]])
    shifted = tf.reshape(padded, [-1, heads, time * (keys + 1)])[..., : time * keys]
    return tf.transpose(tf.reshape(shifted, [-1, heads, time, keys]), [0, 2, 1, 3])
