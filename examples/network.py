"""A network: a torso with layer normalization, and a minimal gated core.

    r2d2 train examples/corridor.yaml network.torso=examples/network.py:torso \\
        network.core=examples/network.py:MinimalGRU
"""

from typing import Any

import keras
import tensorflow as tf

import r2d2


def torso(shape: tuple[int, ...]) -> keras.Model:
    """`shape` is that of an image, or of all vectors joined if there is no image."""
    layers = keras.layers
    stack = [layers.Flatten(), layers.Dense(64), layers.LayerNormalization(), layers.ReLU()]
    return keras.Sequential([keras.Input(shape), *stack])


class MinimalGRU(r2d2.Core):
    """Its gate depends on the input alone, which leaves no matrix product in the time loop."""

    def build(self, inputs_shape: tuple[int, ...]) -> None:
        self.dense = keras.layers.Dense(2 * self.size)
        self.dense.build(inputs_shape)

    def project(self, inputs: Any) -> Any:
        return self.dense(inputs)

    def step(self, projected: Any, state: list[Any]) -> list[Any]:
        gate, candidate = tf.split(projected, 2, -1)
        keep = tf.sigmoid(gate + 1)
        return [keep * state[0] + (1 - keep) * tf.tanh(candidate)]
