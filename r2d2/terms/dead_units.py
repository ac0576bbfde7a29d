"""Measures how much of the encoder has died."""

import tensorflow as tf

from r2d2.data.batch import Batch
from r2d2.terms.term import Addition, Forward, Term


class DeadUnits(Term):
    """A ReLU that is 0 on every row has no gradient, and so stays there."""

    name = "dead_units"

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        outputs = forward.records["model"].outputs
        features = outputs[-1].get("encoder") if outputs else None
        if features is None or not features.shape[-1]:
            return Addition()
        active = tf.cast(features[:-1] != 0, tf.float32) * batch.trained[..., None]
        dead = tf.reduce_max(active, [0, 1]) == 0
        return Addition(metrics={"share": tf.reduce_mean(tf.cast(dead, tf.float32))})
