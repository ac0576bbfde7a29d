"""PopArt (van Hasselt et al. 2016): a value head that learns in units of its targets' spread."""

from collections.abc import Callable, Collection
from typing import Any

import tensorflow as tf

from r2d2.config.on_policy import ActorCriticSettings
from r2d2.data.batch import Batch
from r2d2.data.spec import Arrays
from r2d2.networks.value_head import ValueMoments
from r2d2.terms.term import Addition, Forward, Term

_FOLLOW = 0.5  # The share of a batch's mean error that goes straight into the bias.
_LONGEST_HORIZON = 2000  # Past it, the episodes' ends that the first batch lacks set the level.


class ValueScaling(Term):
    """For an agent whose value head is a PopArt, and whose loss gives its moments.

    The level of V is followed without a gradient. A network would learn it through its
    largest features, and the policy would then seek or shun whatever makes those large.
    """

    name = "value_scale"
    optional = True  # Its first values have no effect.

    def build(self) -> None:
        # The sum of the level's moves. A late error must not repeat those made since it was taken.
        self._moved = tf.Variable(tf.zeros_like(self.agent.value_head.targets.mean), False)

    @property
    def _levels(self) -> bool:
        """Only V's is followed. Q's errors are of a sample that priorities skew."""
        return isinstance(self.agent.settings, ActorCriticSettings)

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        head, own = self.agent.value_head, forward.loss.value_moments
        if own is None or not all(x.trainable for x in (*head.layers, *head.differences)):
            return Addition()
        return Addition(statistics=own._replace(error=own.error + own.targets.rows * self._moved))

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        """Starts the level where the mean TD error is 0.

        On its way there from 0, the network would learn it through features. Where every step pays
        alike, the policy would follow those, and stop exploring before it has found anything.
        """
        scale, settings = self.agent.value_head, self.agent.settings
        wanted = getattr(settings, "normalize_values", True)
        if wanted and not scale.targets.count.numpy().any():
            lost_t = 1 - settings.discount * batch.continues
            terms = batch.reward, lost_t, 1.0
            paid, lost, steps = total([scale.sums(x, batch) for x in terms])
            usable = tf.math.is_finite(paid) & (lost > steps / _LONGEST_HORIZON)
            level = paid / lost * tf.constant(scale.shares)
            scale.targets.mean.assign(tf.where(usable, level, scale.targets.mean.value))

    def absorb(self, statistics: ValueMoments) -> None:
        """Moves to new units, and changes the layer so that only the values' level moves."""
        scale, deviation = self.agent.value_head, self.agent.value_head.deviation
        rows = statistics.targets.rows
        move = (
            self._levels * _FOLLOW * (statistics.error - rows * self._moved) / tf.maximum(rows, 1.0)
        )
        offsets = [scale.value(x.bias.value) + move for x in scale.layers]
        self._moved.assign_add(move)
        scale.targets.update(statistics.targets)
        change = deviation / scale.deviation
        for layer, offset in zip(scale.layers, offsets, strict=True):
            layer.kernel.assign(layer.kernel.value * change)
            layer.bias.assign(scale.output(offset))
        for weight in (weight for layer in scale.differences for weight in layer.weights):
            weight.assign(weight.value * tf.repeat(change, weight.shape[-1] // change.shape[0]))

    def variables(self) -> dict[str, Any]:
        return self._units() | {"agent.level_moved": self._moved}

    def _units(self) -> dict[str, Any]:
        weights = self.agent.value_head.targets.weights
        return {f"agent.value_scale/{index}": weight for index, weight in enumerate(weights)}

    def load(self, arrays: Arrays, parts: Collection[str]) -> bool:
        """A value head means nothing without its units."""
        own = self._units()
        fits = all(name in arrays and arrays[name].shape == x.shape for name, x in own.items())
        if not ({"head.value", "scaled.value"} & set(parts) and fits):
            return False
        for name, variable in own.items():
            variable.assign(arrays[name])
        return True
