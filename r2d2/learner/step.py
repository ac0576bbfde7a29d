"""One policy's stages as one traced call, with an allreduce of each gradient."""

import functools
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor, Tensors
from r2d2.learner.ahead import rehearse
from r2d2.learner.device_io import read_later, read_now
from r2d2.learner.flat import joined, split_like
from r2d2.learner.objective import Gradient, Prepared
from r2d2.learner.stages import Stages, UpdateResult


class TrainStep:
    def __init__(self, stages: Stages, stage: int = 0) -> None:
        self._name = f"stage_{stage}"  # One stage's allreduces may run beside another's.
        self.stages, self._group = stages, stages.group
        self.traced = stages.function(lambda: self.training()(stages.stager.unstage()), False)
        # Inside a loop, XLA gives a CPU a slow form of a convolution's gradient.
        convolves = any(len(weight.shape) > 2 for weight in stages.state.optimizers.weights)
        slow_loop = convolves and stages.passes > 1 and not stages.execution.queued
        self._whole = self._group.size == 1 and not slow_loop  # Horovod's ops do not compile.

    @functools.cached_property
    def concrete(self) -> Any:
        self.stages.try_xla()
        return self.traced.get_concrete_function()

    def launch(self) -> Future[UpdateResult]:
        """Trains on the oldest staged batch, which must be there."""
        read = read_later if self.stages.execution.queued else read_now
        return read(self.concrete(), self._result_from)

    def rehearse(self) -> None:
        """On the blank batch that a new stager holds."""
        stager = self.stages.stager
        stager.stage(stager.latest)
        rehearse(self.concrete, self.stages.variables()).numpy()

    def __call__(self) -> UpdateResult:
        return self.launch().result()

    def training(self) -> Any:
        """The update as a function of a staged batch."""
        return self._compiled(self._train_on, self._whole)

    def reduced_gradient(self, tensors: Tensors) -> Gradient:
        """Of the mean loss of a whole batch, over all ranks, before clipping."""
        stages = self.stages
        gradient = self._summed(
            self._part(stages.gradient)(stages.objective.prepare(tensors), None)
        )
        return gradient._replace(flat=stages.mean(gradient))

    def _result_from(self, values: np.ndarray) -> UpdateResult:
        return self.stages.result(*np.split(values, [len(self.stages.names)]))

    def _compiled(self, body: Callable[..., Any], wanted: bool) -> Callable[..., Any]:
        return self.stages.function(body, True) if wanted and self.stages.execution.xla else body

    def _part(self, stage: Callable[..., Any]) -> Callable[..., Any]:
        """Where the update is not compiled whole, its stages are."""
        return self._compiled(stage, not self._whole)

    def _train_on(self, staged: list[Tensor]) -> Tensor:
        stages, minibatches = self.stages, self.stages.settings.minibatches
        gradient_of, apply = self._part(stages.gradient), self._part(stages.apply)
        (prepared, orders), finish = self._part(stages.prepare)(staged), self._part(stages.finish)

        def one_pass(batch: Prepared, order: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
            gradient = self._summed(gradient_of(batch, order))
            return apply(gradient, weight), gradient.priorities

        if orders is None:
            return finish(*one_pass(prepared, None, 1.0))

        def one(index: Tensor, reports: Any, priorities: Tensor) -> tuple[Tensor, Any, Tensor]:
            # Inputs are normalized alike in all passes. The last stands for the batch.
            weight = tf.cast(index == stages.passes - 1, tf.float32) * minibatches
            report, own = one_pass(prepared, orders[index], weight)
            priorities = tf.tensor_scatter_nd_update(priorities, orders[index][:, None], own)
            return index + 1, reports.write(index, report), priorities

        places = orders.shape[1] * minibatches
        start = (0, tf.TensorArray(tf.float32, stages.passes), tf.zeros([places]))
        _, reports, priorities = tf.while_loop(
            lambda index, *_: index < stages.passes, one, start, parallel_iterations=1
        )
        return finish(tf.reduce_sum(reports.stack(), 0), priorities[: stages.stager.batch_size])

    def _summed(self, gradient: Gradient) -> Gradient:
        if self._group.size == 1:
            return gradient
        flat, *small, priorities = gradient
        summed = self._group.sum_tensor(joined(small), f"{self._name}_sums")
        sums, statistics = split_like(small, summed)
        flat = self._group.sum_tensor(flat, f"{self._name}_gradient")
        return Gradient(flat, sums, statistics, priorities)
