"""What a head's outputs mean: a distribution over actions, or their values."""

import math

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Noise, Tensor, Tensors
from r2d2.data.codec import continuous_bounds, real_options
from r2d2.data.spec import EnvSpec
from r2d2.networks import choices

FORBIDDEN = -1e9  # Finite, so that zero times it is zero.
_HALF_LOG_2PI = 0.5 * math.log(2 * math.pi)


def _by_choice(flat: Tensor, env: EnvSpec) -> Tensor:
    return choices.reshaped(flat, 1, env.options)


def _of(env: EnvSpec, values: Tensor, index: Tensor) -> Tensor:
    """The sum, over choices, of the chosen option's value."""
    return tf.reduce_sum(values * choices.one_hot(env, index), [-2, -1])


def best_allowed(env: EnvSpec, values: Tensor, mask: Tensor) -> Tensor:
    return choices.argmax(env, tf.where(mask, values, FORBIDDEN))


class Distribution:
    """Independent categoricals and Gaussians. A Gaussian's sample is clipped when it is sent."""

    @staticmethod
    def size(env: EnvSpec) -> int:
        return math.prod(env.options) + 2 * env.continuous

    def __init__(self, env: EnvSpec, outputs: Tensor, mask: Tensor) -> None:
        self._env, self._mask, split = env, mask, math.prod(env.options)
        if env.choices:
            logits = tf.where(mask, _by_choice(outputs[..., :split], env), FORBIDDEN)
            self.log_probs = choices.for_each_choice(env, tf.nn.log_softmax, logits)
        if env.continuous:
            self.mean, spread = tf.split(outputs[..., split:], 2, -1)
            self.log_std = -2.5 * tf.sigmoid(-1 - spread)  # From 0.08 to 1; about 0.5 at first.

    def sample(self, noise: Noise) -> Tensors:
        action = {}
        if self._env.choices:
            action["discrete"] = best_allowed(self._env, self.log_probs + noise.gumbel, self._mask)
        if self._env.continuous:
            action["continuous"] = self.mean + tf.exp(self.log_std) * noise.normal
        return action

    def probabilities(self) -> Tensor:
        return tf.exp(self.log_probs)

    def log_prob(self, action: Tensors) -> Tensor:
        terms = []
        if self._env.choices:
            terms.append(_of(self._env, self.log_probs, action["discrete"]))
        if self._env.continuous:
            z = (action["continuous"] - self.mean) * tf.exp(-self.log_std)
            terms.append(tf.reduce_sum(-0.5 * z * z - self.log_std - _HALF_LOG_2PI, -1))
        return tf.add_n(terms)

    def entropy(self, gaussian: float = 1.0) -> Tensor:
        """`gaussian` weighs that of the continuous actions."""
        terms = []
        if self._env.choices:
            terms.append(-tf.reduce_sum(tf.exp(self.log_probs) * self.log_probs, [-2, -1]))
        if self._env.continuous:
            terms.append(gaussian * tf.reduce_sum(self.log_std + 0.5 + _HALF_LOG_2PI, -1))
        return tf.add_n(terms)

    def centred(self, values: Tensor, action: Tensor) -> Tensor:
        """The action's value less the policy's mean one. No gradient passes through the policy."""
        values = _by_choice(values, self._env)
        mean = tf.reduce_sum(tf.stop_gradient(tf.exp(self.log_probs)) * values, [-2, -1])
        return _of(self._env, values, action) - mean

    def overshoot(self) -> Tensor:
        """The square of how far means lie past their bounds, for a loss to hold them back.

        Out there all samples are clipped alike, so no reward would lead a mean back.
        """
        if not self._env.continuous:
            return 0.0
        low, high = continuous_bounds(self._env)
        past = tf.nn.relu(self.mean - high) + tf.nn.relu(low - self.mean)
        return tf.reduce_sum(tf.square(past), -1)


class DuelingValues:
    """Q is a value plus a centred advantage for each choice (Wang et al. 2016).

    Advantages add up, so the best action is the best option of each choice.
    """

    def __init__(self, env: EnvSpec, value: Tensor, advantage: Tensor, mask: Tensor) -> None:
        real = real_options(env)
        share = (real / real.sum(-1, keepdims=True)).astype(np.float32)

        def centred(x: Tensor) -> Tensor:
            return x - tf.reduce_sum(x * (share if env.padded else 1 / x.shape[-1]), -1, True)

        self._advantage = choices.for_each_choice(env, centred, _by_choice(advantage, env))
        self._env, self._value, self._mask = env, value[..., 0], mask

    def of(self, action: Tensor) -> Tensor:
        return self._value + _of(self._env, self._advantage, action)

    def of_each(self) -> Tensor:
        """Of each option, where the action is one choice."""
        return self._value[..., None, None] + self._advantage

    def best(self) -> Tensor:
        return best_allowed(self._env, self._advantage, self._mask)

    def epsilon_greedy(self, noise: Noise, epsilon: Tensor) -> Tensor:
        explore = (noise.uniform < epsilon)[:, None]
        return tf.where(explore, best_allowed(self._env, noise.gumbel, self._mask), self.best())


def _within(x: Tensor, low: np.ndarray, high: np.ndarray) -> Tensor:
    """Maps any number smoothly into bounds, of which either may be absent."""
    has_low, has_high = low > -1e29, high < 1e29
    low, high = low * has_low, high * has_high
    one_sided = tf.where(has_low, low + tf.nn.softplus(x), high - tf.nn.softplus(-x))
    between = (high + low) / 2 + (high - low) / 2 * tf.tanh(x)
    return tf.where(has_low & has_high, between, tf.where(has_low | has_high, one_sided, x))


class QuadraticValues:
    """Q is a value less half of |Lᵀ (action − best)|², for a lower triangular L.

    `curvature` holds L row by row, and its diagonal goes through a softplus.
    """

    def __init__(self, env: EnvSpec, value: Tensor, best: Tensor, curvature: Tensor) -> None:
        self.value, self.best = value[..., 0], _within(best, *continuous_bounds(env))
        rows, columns = np.tril_indices(env.continuous)
        self._entries = tf.where(rows == columns, tf.nn.softplus(curvature), curvature)
        self._rows, self._to_columns = rows, np.eye(env.continuous, dtype=np.float32)[columns]

    def of(self, action: Tensor) -> Tensor:
        terms = self._entries * tf.gather(action - self.best, self._rows, axis=-1)
        return self.value - 0.5 * tf.reduce_sum(tf.square(terms @ self._to_columns), -1)
