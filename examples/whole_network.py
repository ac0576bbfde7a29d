"""A whole network, in which the policy and the value share nothing but the memory.

r2d2 train examples/corridor.yaml network.model=examples/whole_network.py:Towers
"""

from typing import Any

import keras
import tensorflow as tf
from keras import layers

import r2d2


class Towers(r2d2.Network):
    """Its parts are `trunk`, `memory`, and one of `towers` for each head of the agent."""

    def build(self) -> None:
        self.trunk = keras.Sequential(
            [layers.Dense(64), layers.LayerNormalization(), layers.ReLU()]
        )
        self.memory = r2d2.GRU(self.settings.core_size)
        self.state_size = self.memory.state_size
        self.towers = {name: tower(size) for name, size in self.heads.items()}

    def forward(self, inputs: dict[str, Any], previous: Any, first: Any, state: Any) -> Any:
        flat = {name: tf.reshape(x, [-1, x.shape[1:].num_elements()]) for name, x in inputs.items()}
        private = [flat.pop(name) for name in inputs if name in self.critic_inputs]
        encoded = self.trunk(tf.concat(list(flat.values()), -1))
        # A core clears its state wherever `first` is true.
        core, state = self.memory(tf.concat([encoded, previous], -1), first, state)
        outputs = {"encoder": encoded, "core": core}  # For auxiliary losses.
        for name, own in self.towers.items():
            outputs[name] = own(
                tf.concat([core, *private], -1) if name in self.critic_heads else core
            )
        return outputs, state


def tower(size: int) -> keras.Model:
    small = keras.initializers.VarianceScaling(0.01)
    hidden = layers.Dense(32, activation="relu")
    return keras.Sequential([hidden, layers.Dense(size, kernel_initializer=small)])
