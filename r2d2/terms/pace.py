"""Slows the optimizer while the policy moves too far from the one that collected its data."""

import math
from typing import Any

import tensorflow as tf

from r2d2.data.batch import Batch, Tensor
from r2d2.errors import InputError
from r2d2.losses.clipping import sampled_kl
from r2d2.losses.statistics import masked_mean
from r2d2.terms.term import Addition, Forward, Term

_GAIN = 1 / 80  # Of the pace's logarithm, for each optimizer step.
_MOST_EXCESS = 3.0  # In targets. The estimate has a heavy tail.
_SLOWEST = 0.1  # Dropout or rounding also parts the two policies, and no rate would mend that.


class Pace(Term):
    """`share` multiplies the learning rate.

    The same step in the weights moves a sharp policy further than a soft one, and with lag each
    error is repeated before it shows. At a fixed rate, a run thus grows less stable as it learns.
    """

    absorbs_every_pass = True
    optional = True

    def __init__(self, agent: Any, settings: Any, strict: bool) -> None:
        self._strict = strict
        super().__init__(agent, settings)

    def build(self) -> None:
        self.share = tf.Variable(1.0, trainable=False)
        # A divergence adds up over the parts of an action.
        size = sum(map(math.log2, self.env.choices)) + self.env.continuous
        self._target = self.settings.target_kl * size

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        if forward.loss.log_ratio is None:
            self._refuse_if_asked_for()
            return Addition()
        kl_t, counted_t = sampled_kl(forward.loss.log_ratio), batch.trained * batch.fresh
        metrics = {"kl": masked_mean(kl_t, counted_t), "share": self.share + 0}
        sums = {"kl": tf.reduce_sum(kl_t * counted_t), "steps": tf.reduce_sum(counted_t)}
        return Addition(metrics=metrics, statistics=sums)

    def absorb(self, statistics: dict[str, Tensor]) -> None:
        allowed = self._target * statistics["steps"]
        excess = tf.minimum(
            tf.math.divide_no_nan(statistics["kl"] - allowed, allowed), _MOST_EXCESS
        )
        self.share.assign(tf.clip_by_value(self.share * tf.exp(-_GAIN * excess), _SLOWEST, 1.0))

    def variables(self) -> dict[str, Any]:
        return {"pace.share": self.share}

    def _refuse_if_asked_for(self) -> None:
        """A user's agent may have a built-in one's defaults without its loss."""
        inherited = self.agent.settings.defaults.get("optimizer.target_kl")
        if self.settings.target_kl != inherited and self._strict:
            raise InputError(
                "optimizer.target_kl needs the `log_ratio` of the agent's loss. Give it, or set "
                "optimizer.target_kl=0."
            )
