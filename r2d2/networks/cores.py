"""Recurrent cores."""

import contextlib
import contextvars
from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.networks import scans

MOST_UNROLLED = 256  # Steps. Compiling takes time in proportion.
_unrolled = contextvars.ContextVar("unrolled", default=False)


@contextlib.contextmanager
def unrolling(wanted: bool) -> Iterator[None]:
    """Cores that are traced in here have no loop.

    XLA cannot tell how long the gradient's loop is, so a GPU would ask the host at each step.
    """
    token = _unrolled.set(wanted)
    try:
        yield
    finally:
        _unrolled.reset(token)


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
        keep = 1 - tf.expand_dims(tf.cast(first, state.dtype), -1)
        parts = tf.split(state, self.parts, -1)

        time = first.shape[0]
        if time == 1:  # Acting. No loop, so the graph converts to ONNX and runs quickly.
            parts = self._advance(parts, (projected, keep[0]))
            return parts[0], tf.concat(parts, -1)
        rows = tf.reshape(projected, [time, -1, projected.shape[-1]])
        scan = scans.unrolled if _unrolled.get() and time <= MOST_UNROLLED else tf.scan
        states = self._scan(scan, rows, keep, parts)
        return tf.reshape(states[0], [-1, self.size]), tf.concat([s[-1] for s in states], -1)

    def _advance(self, parts: list[Tensor], row: tuple[Tensor, Tensor]) -> list[Tensor]:
        projected, keep = row
        return list(self.step(projected, [part * keep for part in parts]))

    def _scan(
        self, scan: scans.Scan, rows: Tensor, keep: Tensor, parts: list[Tensor]
    ) -> list[Tensor]:
        """Each part of the state after each row."""
        return scan(self._advance, (rows, keep), parts)


class _Gated(Core):
    gates: int

    def build(self, inputs_shape: Any) -> None:
        width = self.gates * self.size
        self.projection = keras.layers.Dense(width)
        self.projection.build(inputs_shape)
        self.recurrent = self.add_weight(shape=(self.size, width), initializer="orthogonal")

    def project(self, inputs: Tensor) -> Tensor:
        return self.projection(inputs)

    def recalled(self, hidden: Tensor) -> Tensor:
        return hidden @ self.recurrent.value


class LSTM(_Gated):
    parts, gates = 2, 4

    def __init__(self, size: int, memory: int | None = None, **kwargs: Any) -> None:
        super().__init__(size, **kwargs)
        self._memory = memory

    def build(self, inputs_shape: Any) -> None:
        """With the usual gates, no gradient reaches back 50 steps (Tallec and Ollivier 2018)."""
        super().build(inputs_shape)
        if self._memory:
            slow = np.linspace(1, np.log(self._memory), self.size)
            self.projection.bias.assign(np.r_[(1 - slow) / 2, slow - 1, np.zeros(2 * self.size)])

    def step(self, projected: Tensor, state: list[Tensor]) -> list[Tensor]:
        hidden, cell = state
        write, forget, new, read = tf.split(projected + self.recalled(hidden), 4, -1)
        cell = tf.sigmoid(forget + 1) * cell + tf.sigmoid(write) * tf.tanh(new)
        return [tf.sigmoid(read) * tf.tanh(cell), cell]

    def _scan(
        self, scan: scans.Scan, rows: Tensor, keep: Tensor, parts: list[Tensor]
    ) -> list[Tensor]:
        if type(self).step is not LSTM.step:
            return super()._scan(scan, rows, keep, parts)
        return scans.lstm(scan, rows, keep, tf.convert_to_tensor(self.recurrent.value), *parts)


class GRU(_Gated):
    gates = 3

    def step(self, projected: Tensor, state: list[Tensor]) -> list[Tensor]:
        (hidden,) = state
        seen, recalled = tf.split(projected, 3, -1), tf.split(self.recalled(hidden), 3, -1)
        keep, reset = tf.sigmoid(seen[0] + recalled[0]), tf.sigmoid(seen[1] + recalled[1])
        return [keep * hidden + (1 - keep) * tf.tanh(seen[2] + reset * recalled[2])]


class Linear(Core):
    """A gated linear recurrence (Feng et al. 2024), which takes log T passes over a sequence."""

    def build(self, inputs_shape: Any) -> None:
        # Its units start with memories from 2 steps to about 50.
        bias = np.r_[np.linspace(0, 4, self.size), np.zeros(self.size)]
        self.projection = keras.layers.Dense(2 * self.size)
        self.projection.build(inputs_shape)
        self.projection.bias.assign(bias)

    def call(self, inputs: Tensor, first: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        time = first.shape[0]
        gate, new = tf.split(tf.reshape(self.projection(inputs), [time, -1, 2 * self.size]), 2, -1)
        keep = tf.sigmoid(gate)
        added, kept = (1 - keep) * new, keep * (1 - tf.cast(first, keep.dtype)[..., None])
        start = added[:1] + kept[:1] * state
        hidden = scans.linear(kept, tf.concat([start, added[1:]], 0)) if time > 1 else start
        return tf.reshape(hidden, [-1, self.size]), hidden[-1]
