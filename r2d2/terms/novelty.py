"""Until the task's rewards tell one step from another, the policy seeks unusual observations."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from r2d2.data.batch import Batch, Tensor
from r2d2.losses.statistics import masked_mean
from r2d2.terms.term import Addition, Forward, Term

_FADE = 20.0  # So many telling steps divide the bonus by e.


class Novelty(Term):
    """A policy gradient forgets a lone success, and random actions may not bring a second.

    The bonus is an observation's distance from the running mean, so it needs no model. It is gone
    within a batch or two where rewards are dense, and after some tens of successes elsewhere.
    """

    optional = True

    def build(self) -> None:
        self._telling = tf.Variable(0.0, trainable=False)

    def reward(self, batch: Batch) -> Tensor | None:
        vectors = self.agent.model.read.standardized(batch.sequence)
        if not vectors:
            return None
        distance = tf.math.log1p(tf.reduce_mean(tf.square(tf.concat(vectors, -1)), -1))
        distance_t = tf.reshape(distance, [batch.reward.shape[0] + 1, -1])[1:]
        # Centred, as a positive bonus would pay for never ending an episode.
        centred_t = distance_t - masked_mean(distance_t, batch.trained)
        return self.settings.at_first * tf.exp(-self._telling / _FADE) * centred_t

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        return Addition(statistics=_telling(batch))

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        if not self._telling.numpy():
            self.absorb(total([_telling(batch)])[0])

    def absorb(self, statistics: Tensor) -> None:
        self._telling.assign_add(statistics)

    def variables(self) -> dict[str, Any]:
        return {"novelty.telling": self._telling}


def _telling(batch: Batch) -> Tensor:
    """Counts the steps that pay otherwise than the one before, or that end a stream of pay."""
    paid_t, trained_t = batch.sequence.reward[1:], batch.trained
    changed = tf.cast(paid_t[1:] != paid_t[:-1], tf.float32) * trained_t[1:] * trained_t[:-1]
    ended_t = tf.cast(paid_t != 0, tf.float32) * (1 - batch.continues) * trained_t
    return tf.reduce_sum(changed) + tf.reduce_sum(ended_t)
