"""One update, traced once: unstage, prepare, and for each minibatch differentiate and apply."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.config import seeds
from r2d2.data.batch import Tensor, Tensors
from r2d2.learner.group import Group
from r2d2.learner.objective import Gradient, Objective, Work
from r2d2.learner.progress import DROPS
from r2d2.learner.state import LearnerState
from r2d2.pipeline.stage import Stager


class Update(NamedTuple):
    applied: bool  # False if no gradient was finite. Nothing has changed then.
    skipped: bool  # True if any was not.
    counts: dict[str, int]  # What to add to the run's counters.
    sums: np.ndarray  # For `TrainStep.means`.
    keys: np.ndarray
    priorities: np.ndarray


class TrainStep:
    def __init__(self, state: LearnerState, stager: Stager, group: Group, xla: bool) -> None:
        self._state, self._stager, self._group = state, stager, group
        self._settings = settings = state.config.learner
        self._passes = settings.epochs * settings.minibatches
        self.objective = objective = Objective(state, stager.spec)

        def compiled(function: Callable[..., Any], wanted: bool) -> Callable[..., Any]:
            return tf.function(function, jit_compile=True, autograph=False) if wanted else function

        # Horovod's ops cannot be compiled, so with other ranks the parts around them are.
        whole, parts = xla and group.size == 1, xla and group.size > 1
        self._prepare = compiled(objective.prepare, parts)
        self._differentiate = compiled(objective.differentiate, parts)
        self._apply = compiled(self._apply_if_finite, parts)
        self._train = compiled(self._train_on, whole)
        self.traced = tf.function(self._step, autograph=False)
        self._function: Any = None

    def trace(self) -> Any:
        """The step as a concrete function. Tracing takes seconds, which the actors can use."""
        if self._function is None:
            self._function = self.traced.get_concrete_function()
        return self._function

    def __call__(self) -> Update:
        """Trains on the oldest staged batch, which must be there."""
        report, keys, priorities = (tensor.numpy() for tensor in self.trace()())
        applied, sums = int(report[0]), report[1:]
        counts = {"trained_steps": int(sums[0])}
        for name in DROPS:  # Each epoch meets every segment.
            counts[name] = -(-int(sums[self.objective.names.index(name)]) // self._settings.epochs)
        return Update(applied > 0, applied < self._passes, counts, sums, keys, priorities)

    def reduced_gradient(self, tensors: Tensors) -> Gradient:
        """Of the mean loss of a whole batch, over all ranks, before clipping."""
        return self._reduced(self._prepare(tensors))

    def means(self, sums: np.ndarray) -> dict[str, float]:
        """Metrics from `Update.sums`, added up over any number of updates."""
        if not sums[0]:
            return {}
        names = [*self.objective.names, "optimizer/gradient_norm"]
        means = {k: float(x / sums[0]) for k, x in zip(names, sums, strict=True) if "/" in k}
        error = means.pop("demos/error", None)
        if means.get("demos/step_share") and error is not None:
            means["demos/error"] = error / means["demos/step_share"]
        return means

    def _step(self) -> tuple[Tensor, Tensor, Tensor]:
        with tf.device(self._stager.device):
            return self._train(self._stager.unstage())

    def _train_on(self, staged: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        tensors = self._stager.packing.unpack_on_device(staged)
        work, state = self._prepare(tensors), self._state
        report, priorities = self._one_pass(work) if self._passes == 1 else self._epochs(work)

        def finish() -> None:
            state.agent.after_update(state.updates.assign_add(1))

        tf.cond(report[0] > 0, finish, lambda: None)
        return report, tensors["key"], priorities

    def _epochs(self, work: Work) -> tuple[Tensor, Tensor]:
        size, settings, state = self._stager.batch_size, self._settings, self._state
        places = -(-size // settings.minibatches) * settings.minibatches  # Some only fill up.
        seed = seeds.derive(state.config.seed, "minibatches", self._group.rank)
        draws = tf.random.stateless_uniform([settings.epochs, places], [seed, state.updates + 0])
        orders = tf.reshape(tf.argsort(draws), [self._passes, -1])

        def one(index: Tensor, reports: Any, priorities: Tensor) -> tuple[Tensor, Any, Tensor]:
            order = orders[index]
            part = work.select(tf.minimum(order, size - 1), tf.cast(order < size, tf.float32))
            # Inputs are normalized alike in all passes. The last stands for the batch.
            last = tf.cast(index == self._passes - 1, tf.float32)
            report, own = self._one_pass(part, last * settings.minibatches)
            priorities = tf.tensor_scatter_nd_update(priorities, order[:, None], own)
            return index + 1, reports.write(index, report), priorities

        start = (0, tf.TensorArray(tf.float32, self._passes), tf.zeros([places]))
        _, reports, priorities = tf.while_loop(
            lambda index, *_: index < self._passes, one, start, parallel_iterations=1
        )
        return tf.reduce_sum(reports.stack(), 0), priorities[:size]

    def _one_pass(self, work: Work, seen: Tensor = 1.0) -> tuple[Tensor, Tensor]:
        gradient = self._reduced(work)
        return self._apply(gradient, seen), gradient.priorities

    def _reduced(self, work: Work) -> Gradient:
        flat, sums, moments, priorities = self._differentiate(work)
        if self._group.size > 1:
            wire = tf.float16 if self._settings.compression == "fp16" else tf.float32
            flat = tf.cast(self._group.sum_tensor(tf.cast(flat, wire)), tf.float32)
            both, count = self._group.sum_tensor(tf.concat([sums, moments], 0)), sums.shape[0]
            both = tf.ensure_shape(both, [count + moments.shape[0]])
            sums, moments = both[:count], both[count:]
        flat *= self.objective.nominal / tf.maximum(sums[0], 1.0)
        return Gradient(flat, sums, moments, priorities)

    def _apply_if_finite(self, gradient: Gradient, seen: Tensor) -> Tensor:
        """Gives 1 and the sums, or zeros if they are not finite."""
        state, (flat, sums, moments, _) = self._state, gradient
        norm = tf.sqrt(tf.reduce_sum(tf.square(flat)))
        # Every rank has the same sums, so every rank decides the same.
        finite = tf.math.is_finite(norm + sums[1] + tf.reduce_sum(moments))

        def apply() -> None:
            limit, weights = state.optimizer_settings.clip_norm, state.trainable
            clipped = flat if limit is None else flat * (limit / tf.maximum(norm, limit))
            parts = tf.split(clipped, [int(np.prod(w.shape)) for w in weights])
            shaped = [tf.reshape(x, w.shape) for x, w in zip(parts, weights, strict=True)]
            state.optimizer.apply(shaped, weights)
            self.objective.absorb(moments, seen)

        # Without a step to train on, the optimizer's momentum would still move the weights.
        tf.cond(finite & (sums[0] > 0), apply, lambda: None)
        if state.loss_scale:
            state.loss_scale.adjust(finite)
        return tf.where(finite, tf.concat([[1.0], sums, [norm * sums[0]]], 0), 0.0)
