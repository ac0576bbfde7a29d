"""Actions with several choices, where the worth of one depends on the others."""

import math

import keras
import numpy as np
import tensorflow as tf

from r2d2.data.batch import Noise, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.networks import choices
from r2d2.networks.distributions import FORBIDDEN, best_allowed

FEATURES = 32  # That the `joint` head gives.
_MOST_STAGES = 8  # Each costs a pass. The choices of one stage do not see each other.


class Coupling(keras.layers.Layer):
    """From the state's features and the options chosen so far, to a change in their scores."""

    def __init__(self, env: EnvSpec) -> None:
        super().__init__()
        options = math.prod(env.options)
        spread = keras.initializers.RandomNormal(stddev=len(env.choices) ** -0.5)
        self.chosen = keras.layers.Dense(FEATURES, kernel_initializer=spread)
        self.last = keras.layers.Dense(options, use_bias=False, kernel_initializer="zeros")
        self.chosen.build((None, options))
        self.last.build((None, FEATURES))
        self.built = True

    def call(self, features: Tensor, chosen: Tensor) -> Tensor:
        return self.last(tf.nn.relu(features + self.chosen(chosen)))


class InTurn:
    """Makes an action's choices one after another. Each option's score depends on those before."""

    def __init__(self, env: EnvSpec, outputs: Tensors, mask: Tensor, coupling: Coupling) -> None:
        self._env, self._outputs, self._mask, self._coupling = env, outputs, mask, coupling
        count = len(env.choices)
        self._stages = min(count, _MOST_STAGES)
        self._stage_of_choice = np.arange(count) * self._stages // count
        sizes = [env.options[1]] * count if env.padded else env.choices
        self._stage_of_option = np.repeat(self._stage_of_choice, sizes)

    def changes(self, action: Tensor) -> Tensor:
        """To each option's score, `[..., options]`, given the action's earlier choices."""
        chosen, stages = self._flags(action), range(self._stages)
        own = [self._change(chosen, x) * self._is(self._stage_of_option == x) for x in stages]
        return tf.add_n(own)

    def choose(self, scores: Tensor) -> Tensor:
        action, chosen = None, tf.zeros_like(scores)
        for stage in range(self._stages):
            changed = choices.reshaped(scores + self._change(chosen, stage), 1, self._env.options)
            own = best_allowed(self._env, changed, self._mask)
            action = own if action is None else tf.where(self._stage_of_choice < stage, action, own)
            chosen = self._flags(action)
        return action

    def _change(self, chosen: Tensor, stage: int) -> Tensor:
        earlier = chosen * self._is(self._stage_of_option < stage)
        return self._coupling(self._outputs["joint"], earlier)

    def _flags(self, action: Tensor) -> Tensor:
        return choices.reshaped(choices.one_hot(self._env, action), 2, [len(self._stage_of_option)])

    @staticmethod
    def _is(condition: np.ndarray) -> np.ndarray:
        return condition.astype(np.float32)


class JointValues(InTurn):
    """Q is the best action's value, less each choice's regret given the choices before it.

    Regrets are never negative, so choosing the best in turn finds the best whole action.
    """

    def of(self, action: Tensor) -> Tensor:
        env, advantage = self._env, self._outputs["advantage"] + self.changes(action)
        allowed = tf.where(self._mask, choices.reshaped(advantage, 1, env.options), FORBIDDEN)
        regret = advantage * (self._flags(choices.argmax(env, allowed)) - self._flags(action))
        return self._outputs["value"][..., 0] - tf.reduce_sum(regret, -1)

    def best(self) -> Tensor:
        return self.choose(self._outputs["advantage"])

    def epsilon_greedy(self, noise: Noise, epsilon: Tensor) -> Tensor:
        explore = (noise.uniform < epsilon)[:, None]
        return tf.where(explore, best_allowed(self._env, noise.gumbel, self._mask), self.best())
