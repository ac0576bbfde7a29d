"""The pixel-control loss of Jaderberg et al. 2017, "Unsupervised Auxiliary Tasks"."""

import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.losses.returns import backward_sum

DISCOUNT = 0.9


def pixel_control_loss(
    q_t: Tensor, best: Tensor, change_t: Tensor, continues_t: Tensor, trained_t: Tensor
) -> Tensor:
    """Q-learning in each cell, for the change there, with returns as long as the segment allows.

    `q_t` and `change_t` are `[T, batch, cells]`, and `best` has T + 1 rows. Gives `[T, batch]`.
    """
    time, cells = q_t.shape[0], q_t.shape[-1]
    discount_t, trained_t = DISCOUNT * continues_t[..., None], trained_t[..., None]
    error_t = trained_t * (change_t + discount_t * best[1:] - best[:-1])
    decay_t = tf.tile(trained_t * discount_t, [1, 1, cells])
    summed_t = backward_sum(tf.reshape(error_t, [time, -1]), tf.reshape(decay_t, [time, -1]))
    target_t = tf.stop_gradient(best[:-1] + tf.reshape(summed_t, [time, -1, cells]))
    return 0.5 * tf.reduce_mean(tf.square(target_t - q_t), -1)
