"""The units in which a network holds V or Q. Every agent has one such head."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from r2d2.data.batch import Batch, Tensor, task_t
from r2d2.networks.normalizer import Moments, Normalizer, TaskNormalizer

_MEMORY_STEPS = 50_000
_EPSILON = 1e-3


class ValueMoments(NamedTuple):
    targets: Moments
    error: Tensor  # The sum of the targets less the values.


class ValueHead:
    """The network's output is the value itself."""

    def value(self, output: Tensor) -> Tensor:
        """In the units of the returns."""
        return output

    def output(self, value: Tensor) -> Tensor:
        """The inverse of `value`."""
        return value

    def deviation_t(self, batch: Batch) -> Tensor:
        """The size in returns of a step of 1 in the output, where that is fixed."""
        return 1.0

    def moments(self, target_t: Tensor, value_t: Tensor, batch: Batch) -> ValueMoments | None:
        """What its units follow, as `Loss.value_moments`."""
        return None


class Rescaled(ValueHead):
    """The output is about the value's square root (Pohlen et al. 2018)."""

    def value(self, output: Tensor) -> Tensor:
        # The usual form subtracts two numbers close to 1, which costs float32 half its digits.
        y = tf.abs(output) + 1 + _EPSILON
        root = 2 * y / (1 + tf.sqrt(1 + 4 * _EPSILON * y))
        return tf.sign(output) * (root * root - 1)

    def output(self, value: Tensor) -> Tensor:
        return tf.sign(value) * (tf.sqrt(tf.abs(value) + 1) - 1) + _EPSILON * value


class PopArt(ValueHead):
    """The output is standardized. `terms/value_scaling.py` makes its units follow the targets.

    Small values are never enlarged, as before a first reward they are only noise.
    """

    def __init__(
        self,
        *last_layers: keras.layers.Dense,
        differences: Sequence[keras.layers.Dense] = (),
        shares: Sequence[float] = (1.0,),
        least: float = 1.0,
    ) -> None:
        """`last_layers` give values. `differences` give what is added to one, as advantages are.

        There is an output, with units of its own, for each of `shares` of the task's reward.
        No unit is smaller than `least`.
        """
        self.layers, self.differences, self.shares = last_layers, differences, list(shares)
        self.targets, self._least = Normalizer(len(shares), _MEMORY_STEPS), least

    @property
    def deviation(self) -> Tensor:
        return tf.sqrt(tf.maximum(self.targets.variance.value, self._least**2))

    def value(self, output: Tensor) -> Tensor:
        return output * self.deviation + self.targets.mean.value

    def output(self, value: Tensor) -> Tensor:
        return (value - self.targets.mean.value) / self.deviation

    def values(self, head: Tensor, batch: Batch) -> Tensor:
        """`float32[T + 1, batch]`, from the head's outputs for the batch's sequence."""
        return self.value(head[..., 0])

    def deviation_t(self, batch: Batch) -> Tensor:
        return self.deviation

    def sums(self, x_t: Tensor, batch: Batch) -> Tensor:
        """Over the trained steps, for each of the head's outputs."""
        return tf.reduce_sum(x_t * batch.trained)

    def moments(self, target_t: Tensor, value_t: Tensor, batch: Batch) -> ValueMoments:
        error = self.sums(target_t - value_t, batch)
        return ValueMoments(self.targets.moments(target_t, batch.trained), error)


class TaskPopArt(PopArt):
    """The head has an output for each task, in that task's units (Hessel et al. 2019)."""

    targets: TaskNormalizer

    def __init__(self, last_layer: keras.layers.Dense, tasks: int) -> None:
        super().__init__(last_layer)
        self.targets = TaskNormalizer(tasks, _MEMORY_STEPS)

    def values(self, head: Tensor, batch: Batch) -> Tensor:
        return self.targets.of(self.value(head), batch.sequence.context["task"])

    def deviation_t(self, batch: Batch) -> Tensor:
        return self.targets.of(self.deviation, task_t(batch))

    def sums(self, x_t: Tensor, batch: Batch) -> Tensor:
        return self.targets.sums(x_t * batch.trained, task_t(batch))

    def moments(self, target_t: Tensor, value_t: Tensor, batch: Batch) -> ValueMoments:
        targets = self.targets.task_moments(target_t, batch.trained, task_t(batch))
        return ValueMoments(targets, self.sums(target_t - value_t, batch))

    def standardized(self, x_t: Tensor, batch: Batch, least: Tensor) -> Tensor:
        """Among the steps of each task. A deviation under `least` is not enlarged."""

        def mean_t(x_t: Tensor) -> Tensor:
            means = self.sums(x_t, batch) / tf.maximum(self.sums(1.0, batch), 1.0)
            return self.targets.of(means, task_t(batch))

        centred_t = x_t - mean_t(x_t)
        return centred_t * tf.math.rsqrt(tf.maximum(mean_t(centred_t**2), least * least) + 1e-8)
