"""Makes an input pay for its gain."""

import tensorflow as tf

from r2d2.data.batch import Batch
from r2d2.terms.term import Addition, Forward, Term


class InputGains(Term):
    """The mean gain is least when few inputs have it all.

    Its price is the agent's squared error, so what counts is the share of that error which an
    input explains, in any units.
    """

    name = "input_gains"

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        mean = tf.reduce_mean(self.agent.model.read.gains.values())
        price_t = tf.stop_gradient(tf.square(forward.loss.error))
        return Addition(price_t * mean, {"mean": mean})
