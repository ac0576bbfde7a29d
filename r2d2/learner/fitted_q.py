"""Fitted Q evaluation (Le et al. 2019), by several small networks that train side by side."""

from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor

STEPS = 5000
_BATCH, _WIDTH, _RATE, _FOLLOW = 128, 64, 3e-3, 0.2


class Problem(NamedTuple):
    """Arrays by row, as in `actor/logged.py`. Rewards are in the task's own units."""

    state: np.ndarray
    taken: np.ndarray
    reward: np.ndarray
    terminal: np.ndarray
    returns: np.ndarray  # From each row on, in the logs.
    discount: float
    horizon: int | None  # The steps after which a time limit ends an episode.


class Member(NamedTuple):
    chosen: np.ndarray  # float32[rows, draws, features]: the actions of the policy that it values.
    steps: np.ndarray  # The rows whose steps it learns from.
    starts: np.ndarray  # Those that its value is the mean over.


def fitted_values(
    problem: Problem, members: list[Member], give_up: Callable[[], bool] = bool
) -> np.ndarray | None:
    """Each member's value of its policy.

    Q also reads the time that is left. That is drawn anew for each step, whose outcome does not
    depend on it, so logs of short episodes can value a policy that lasts longer.
    """
    state, taken, reward, terminal, returns, discount, horizon = problem
    random, count = np.random.default_rng(0), len(members)
    level, unit = returns.mean(), returns.std() + np.abs(reward).mean() + 1e-30
    reaches = np.r_[0, np.cumsum(discount ** np.arange(horizon or 10_000))]  # By steps left.
    least, most = min(reward.min(), 0) * reaches[-1], max(reward.max(), 0) * reaches[-1]

    def joined(rows: np.ndarray, actions: np.ndarray, left: np.ndarray) -> np.ndarray:
        time = reaches[left, None] / reaches[-1] * bool(horizon)
        return np.concatenate([state[rows], actions, time], -1, dtype=np.float32)

    ensemble = _Ensemble(count, state.shape[1] + taken.shape[1] + 1)
    for step in range(STEPS):
        if step % 100 == 0 and give_up():
            return None
        rows = np.stack([x.steps[random.integers(len(x.steps), size=_BATCH)] for x in members])
        left = random.integers(1, (horizon or 1) + 1, rows.shape)
        pairs = zip(members, rows + 1, strict=True)
        later = np.stack([x.chosen[own, step % x.chosen.shape[1]] for x, own in pairs])
        onward = discount * ~terminal[rows + 1] * (left > bool(horizon))
        paid = (reward[rows + 1] + (onward - 1) * level) / unit
        limits = (np.array([least, most]) - level) / unit
        rate = _RATE * min(1, 2 * (1 - step / STEPS))
        pair = joined(rows, taken[rows], left), joined(rows + 1, later, left - 1)
        ensemble.train(*pair, *(np.asarray(x, np.float32) for x in (paid, onward, limits, rate)))
    rows = np.stack([random.choice(x.starts, 4096) for x in members])
    draws = (random.integers(x.chosen.shape[1], size=4096) for x in members)
    first = np.stack([x.chosen[own, n] for x, own, n in zip(members, rows, draws, strict=True)])
    outputs = _q(ensemble.weights, joined(rows, first, np.full(rows.shape, horizon or 1)))
    return np.clip(outputs.numpy().mean(1) * unit + level, least, most)


class _Ensemble:
    def __init__(self, count: int, inputs: int) -> None:
        random, self.weights = np.random.default_rng(0), list[Any]()
        for size, width in pairwise([inputs, _WIDTH, _WIDTH, 1]):
            spread = size**-0.5 if width > 1 else 0
            for shape in (count, size, width), (count, 1, width):
                self.weights.append(tf.Variable(random.normal(0, spread, shape), dtype=tf.float32))
        self._targets = [tf.Variable(weight) for weight in self.weights]
        self._rate = tf.Variable(0.0)
        self._optimizer = keras.optimizers.Adam(self._rate.read_value)
        self._optimizer.build(self.weights)
        self.train = tf.function(self._train, jit_compile=True, autograph=False)

    def _train(self, *batch: Tensor) -> None:
        now, later, paid, onward, limits, rate = batch
        target = paid + onward * tf.clip_by_value(_q(self._targets, later), limits[0], limits[1])
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(target - _q(self.weights, now)))
        self._rate.assign(rate)
        self._optimizer.apply(tape.gradient(loss, self.weights), self.weights)
        for own, weight in zip(self._targets, self.weights, strict=True):
            own.assign_add(_FOLLOW * (weight - own))


def _q(weights: list[Any], x: Tensor) -> Tensor:
    """`float32[members, rows]`. Normalized layers keep it bounded away from the data."""
    for kernel, bias in zip(weights[:-2:2], weights[1::2], strict=False):
        x = x @ kernel + bias
        x = tf.nn.relu(x * tf.math.rsqrt(tf.reduce_mean(tf.square(x), -1, keepdims=True) + 1e-5))
    return (x @ weights[-2] + weights[-1])[..., 0]
