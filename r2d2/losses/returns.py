"""Returns and traces over segments that run across episode ends.

Index t is the step from row t to row t + 1. `trained_t` is 0 where that is no step, which is how
an episode's end shows: the row there serves to bootstrap, and nothing crosses it.
"""

from typing import NamedTuple

import tensorflow as tf

from r2d2.data.batch import Tensor


def _same_shape(*tensors: Tensor) -> None:
    for tensor in tensors:
        tensor.shape.assert_has_rank(2)
        tensor.shape.assert_is_compatible_with(tensors[0].shape)


def _later(x: Tensor, steps: int = 1) -> Tensor:
    """x[t + steps], and zero past the end."""
    return tf.pad(x[steps:], [[0, steps], [0, 0]])


def backward_sum(term_t: Tensor, decay_t: Tensor) -> Tensor:
    """Solves x[t] = term[t] + decay[t] * x[t + 1] in log(T) passes. `float32[T, batch]`."""
    _same_shape(term_t, decay_t)
    reach = 1
    while reach < term_t.shape[0]:
        term_t = term_t + decay_t * _later(term_t, reach)
        decay_t = decay_t * _later(decay_t, reach)
        reach *= 2
    return term_t


class VTrace(NamedTuple):
    target: Tensor  # For the value of row t.
    advantage: Tensor  # For the policy gradient, with its clipped importance ratio.


def vtrace(
    value: Tensor,
    reward_t: Tensor,
    discount_t: Tensor,
    trained_t: Tensor,
    log_ratio_t: Tensor,
    rho_clip: Tensor = 1.0,
    c_clip: Tensor = 1.0,
    trace_decay: Tensor = 1.0,
) -> VTrace:
    """Espeholt et al. 2018, "IMPALA", section 4.

    `value` is `float32[T + 1, batch]`, and the other tensors are `float32[T, batch]`.
    """
    value_t, value_next = value[:-1], value[1:]
    _same_shape(value_t, reward_t, discount_t, trained_t, log_ratio_t)
    ratio_t = tf.exp(log_ratio_t)
    rho_t = trained_t * tf.minimum(ratio_t, rho_clip)
    c_t = trained_t * trace_decay * tf.minimum(ratio_t, c_clip)
    error_t = reward_t + discount_t * value_next - value_t
    correction_t = backward_sum(rho_t * error_t, discount_t * c_t)
    advantage_t = rho_t * (error_t + discount_t * trace_decay * _later(correction_t))
    return VTrace(tf.stop_gradient(value_t + correction_t), tf.stop_gradient(advantage_t))


def gae(
    value: Tensor, reward_t: Tensor, discount_t: Tensor, trained_t: Tensor, trace_decay: Tensor
) -> VTrace:
    """Schulman et al. 2016. It is V-trace with every importance ratio at 1."""
    on_policy = tf.zeros_like(reward_t)
    return vtrace(value, reward_t, discount_t, trained_t, on_policy, trace_decay=trace_decay)


def retrace(
    q_t: Tensor,
    value_next: Tensor,
    reward_t: Tensor,
    discount_t: Tensor,
    trained_t: Tensor,
    c_t: Tensor,
) -> Tensor:
    """The target for `q_t` (Munos et al. 2016). `value_next` is the mean Q of row t + 1.

    `c_t` is the clipped importance ratio of the action at row t. All are `float32[T, batch]`.
    """
    _same_shape(q_t, value_next, reward_t, discount_t, trained_t, c_t)
    error_t = trained_t * (reward_t + discount_t * value_next - q_t)
    return tf.stop_gradient(q_t + backward_sum(error_t, trained_t * discount_t * _later(c_t)))


def n_step_returns(
    value_next: Tensor,
    reward_t: Tensor,
    discount_t: Tensor,
    trained_t: Tensor,
    n: int | None,
    trace_decay: Tensor = 1.0,
) -> Tensor:
    """Up to n rewards and a bootstrap; fewer at an episode's or the segment's end. `[T, batch]`.

    With a `trace_decay` under 1 it is their λ-return (Peng and Williams 1996).
    """
    _same_shape(value_next, reward_t, discount_t, trained_t)
    onward_t = trace_decay * tf.cast(_later(trained_t) > 0, tf.float32)
    own_t, decay_t = reward_t + discount_t * (1 - onward_t) * value_next, discount_t * onward_t
    if n is None or n >= reward_t.shape[0]:
        return tf.stop_gradient(backward_sum(own_t, decay_t))
    returns = reward_t + discount_t * value_next
    for _ in range(n - 1):
        returns = own_t + decay_t * _later(returns)
    return tf.stop_gradient(returns)
