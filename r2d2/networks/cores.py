"""Recurrent cores."""

from typing import Any

import keras
import tensorflow as tf

from r2d2.data.batch import Tensor


class Core(keras.layers.Layer):
    """A memory whose state is `parts` vectors of `size`, all zero at an episode's start.

    A subclass gives `project`, which runs once for all time steps, and `step`.
    """

    parts = 1

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size

    @property
    def state_size(self) -> int:
        return self.parts * self.size

    def project(self, inputs: Tensor) -> Tensor:
        """The work that does not depend on the state. `[rows, features]` in and out."""
        return inputs

    def step(self, projected: Tensor, state: list[Tensor]) -> list[Tensor]:
        """The next state. Its first part is the output."""
        raise NotImplementedError

    def call(self, inputs: Tensor, first: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """`[time * batch, features]`, `bool[time, batch]` and `[batch, state_size]`."""
        projected = self.project(inputs)
        keep = 1 - tf.cast(first, state.dtype)[..., None]
        parts = tf.split(state, self.parts, -1)

        def advance(parts: list[Tensor], row: tuple[Tensor, Tensor]) -> list[Tensor]:
            return list(self.step(row[0], [part * row[1] for part in parts]))

        time = first.shape[0]
        if time == 1:  # Acting. No loop, so the graph converts to ONNX and runs quickly.
            parts = advance(parts, (projected, keep[0]))
            return parts[0], tf.concat(parts, -1)
        rows = tf.reshape(projected, [time, -1, projected.shape[-1]])
        states = tf.scan(advance, (rows, keep), parts)
        return tf.reshape(states[0], [-1, self.size]), tf.concat([s[-1] for s in states], -1)


class _Gated(Core):
    gates: int

    def build(self, inputs_shape: Any) -> None:
        width = self.gates * self.size
        self.projection = keras.layers.Dense(width)
        self.projection.build(inputs_shape)
        self.recurrent = self.add_weight(shape=(self.size, width), initializer="orthogonal")

    def project(self, inputs: Tensor) -> Tensor:
        return self.projection(inputs)


class LSTM(_Gated):
    parts, gates = 2, 4

    def step(self, projected: Tensor, state: list[Tensor]) -> list[Tensor]:
        hidden, cell = state
        write, forget, new, read = tf.split(projected + hidden @ self.recurrent.value, 4, -1)
        cell = tf.sigmoid(forget + 1) * cell + tf.sigmoid(write) * tf.tanh(new)
        return [tf.sigmoid(read) * tf.tanh(cell), cell]


class GRU(_Gated):
    gates = 3

    def step(self, projected: Tensor, state: list[Tensor]) -> list[Tensor]:
        (hidden,) = state
        seen, recalled = tf.split(projected, 3, -1), tf.split(hidden @ self.recurrent.value, 3, -1)
        keep, reset = tf.sigmoid(seen[0] + recalled[0]), tf.sigmoid(seen[1] + recalled[1])
        return [keep * hidden + (1 - keep) * tf.tanh(seen[2] + reset * recalled[2])]


CORES = {"lstm": LSTM, "gru": GRU}
