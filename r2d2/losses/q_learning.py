"""The Q-learning error of Kapturowski et al. 2019, "Recurrent Experience Replay"."""

import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.losses.returns import n_step_returns

_EPSILON = 1e-3


def rescale(x: Tensor) -> Tensor:
    return tf.sign(x) * (tf.sqrt(tf.abs(x) + 1) - 1) + _EPSILON * x


def unscale(x: Tensor) -> Tensor:
    # The usual form subtracts two numbers close to 1, which costs float32 half its digits.
    y = tf.abs(x) + 1 + _EPSILON
    root = 2 * y / (1 + tf.sqrt(1 + 4 * _EPSILON * y))
    return tf.sign(x) * (root * root - 1)


def n_step_error(
    q_t: Tensor,
    q_next: Tensor,
    reward_t: Tensor,
    discount_t: Tensor,
    trained_t: Tensor,
    n: int,
    rescaled: bool,
) -> Tensor:
    """Target less `q_t`. `q_next` is the value to bootstrap from at row t + 1. `[T, batch]`."""
    value_next = unscale(q_next) if rescaled else q_next
    returns = n_step_returns(value_next, reward_t, discount_t, trained_t, n)
    return trained_t * ((rescale(returns) if rescaled else returns) - q_t)
