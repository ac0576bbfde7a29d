"""The units of a value head. `terms/value_scaling.py` makes them follow its targets."""

from typing import Any, NamedTuple

import keras
import tensorflow as tf

from r2d2.data.batch import Batch, Tensor
from r2d2.networks.normalizer import Moments, Normalizer, TaskNormalizer

_MEMORY_STEPS = 50_000


class ValueMoments(NamedTuple):
    targets: Moments
    error: Tensor  # The sum of the targets less the values.


class ValueScale:
    """Small values are never enlarged, as before a first reward they are only noise."""

    def __init__(self, last_layer: keras.layers.Dense) -> None:
        self.layer, self.targets = last_layer, Normalizer(1, _MEMORY_STEPS)

    @property
    def deviation(self) -> Tensor:
        return tf.sqrt(tf.maximum(self.targets.variance.value, 1.0))

    def value(self, output: Tensor) -> Tensor:
        return output * self.deviation + self.targets.mean.value

    def on(self, batch: Batch) -> Any:
        """With `value` for its sequence's rows, and `deviation` and `moments` for its steps."""
        return self

    def moments(self, target_t: Tensor, value_t: Tensor, trained_t: Tensor) -> ValueMoments:
        error = tf.reduce_sum((target_t - value_t) * trained_t)
        return ValueMoments(self.targets.moments(target_t, trained_t), error)


class TaskValueScale:
    """Each task has its own level and spread (Hessel et al. 2019), around one output."""

    def __init__(self, last_layer: keras.layers.Dense, tasks: int) -> None:
        self.layer, self.targets = last_layer, TaskNormalizer(tasks, _MEMORY_STEPS)
        self.level = keras.Variable(tf.zeros(tasks), trainable=False)

    def on(self, batch: Batch) -> "_ByRow":
        task, targets = batch.sequence.context["task"], self.targets
        deviation = targets.of(tf.sqrt(tf.maximum(targets.variance.value, 1.0)), task)
        return _ByRow(targets, task, targets.of(self.level.value, task), deviation)


class _ByRow(NamedTuple):
    targets: TaskNormalizer
    task: Tensor  # float32[T + 1, batch], as are the next two.
    level: Tensor
    spread: Tensor

    @property
    def deviation(self) -> Tensor:
        return self.spread[:-1]

    def value(self, output: Tensor) -> Tensor:
        return output * self.spread + self.level

    def moments(self, target_t: Tensor, value_t: Tensor, trained_t: Tensor) -> ValueMoments:
        task_t, targets = self.task[:-1], self.targets
        error = targets.sums((target_t - value_t) * trained_t, task_t)
        return ValueMoments(targets.task_moments(target_t, trained_t, task_t), error)
