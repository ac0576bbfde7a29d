"""The clipped losses of Schulman et al. 2017, "Proximal Policy Optimization Algorithms"."""

import tensorflow as tf

from r2d2.data.batch import Tensor

_MOST_LOG_RATIO = 10.0  # Keeps the exponential finite.


def clipped_policy_loss(log_ratio_t: Tensor, advantage_t: Tensor, clip: Tensor) -> Tensor:
    ratio_t = tf.exp(tf.minimum(log_ratio_t, _MOST_LOG_RATIO))
    near_t = tf.clip_by_value(ratio_t, 1 - clip, 1 + clip)
    return -tf.minimum(ratio_t * advantage_t, near_t * advantage_t)


def within_trust_region(log_ratio_t: Tensor, advantage_t: Tensor, clip: Tensor) -> Tensor:
    """0 where the policy has gone the advantage's way by more than `clip` already, and else 1."""
    moved_t = tf.sign(advantage_t) * (tf.exp(tf.minimum(log_ratio_t, _MOST_LOG_RATIO)) - 1)
    return tf.cast(moved_t <= clip, tf.float32)


def clipped_value_loss(value_t: Tensor, old_t: Tensor, target_t: Tensor, clip: Tensor) -> Tensor:
    """A value gets no credit for moving more than `clip` from `old_t`. None is no limit."""
    near_t = value_t if clip is None else tf.clip_by_value(value_t, old_t - clip, old_t + clip)
    return 0.5 * tf.maximum(tf.square(target_t - value_t), tf.square(target_t - near_t))


def sampled_kl(log_ratio_t: Tensor) -> Tensor:
    """Never negative. Its mean over the behaviour policy's actions is KL(behaviour, policy)."""
    return tf.exp(tf.minimum(log_ratio_t, _MOST_LOG_RATIO)) - 1 - log_ratio_t
