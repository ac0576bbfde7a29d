"""One update, traced once: unstage, prepare, and for each minibatch differentiate and apply."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.config.settings import LearnerSettings
from r2d2.data.batch import Tensor, Tensors
from r2d2.learner.flat import joined, split_like
from r2d2.learner.objective import Gradient, Objective, Prepared
from r2d2.learner.progress import DROPS
from r2d2.learner.state import LearnerState
from r2d2.pipeline.stage import Stager
from r2d2.system import seeds
from r2d2.system.group import Group


class Update(NamedTuple):
    applied: bool  # False if no gradient was finite. Nothing has changed then.
    skipped: bool  # True if any was not.
    counts: dict[str, int]  # What to add to the run's counters.
    sums: dict[str, float]  # Of "steps", and of each metric over them.
    priorities: np.ndarray


class TrainStep:
    def __init__(
        self,
        state: LearnerState,
        objective: Objective,
        stager: Stager,
        group: Group,
        settings: LearnerSettings,
        xla: bool,
        seed: int,
    ) -> None:
        self._state, self._stager, self._group, self._settings = state, stager, group, settings
        self.objective, self._passes = objective, settings.epochs * settings.minibatches
        self._seed = seeds.derive(seed, "minibatches", group.rank)
        self.names: list[str] = []  # Of the sums in a report. Known once the step is traced.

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
        report, priorities = np.split(self.trace()().numpy(), [len(self.names)])
        sums = dict(zip(self.names, report.tolist(), strict=True))
        applied, counts = sums.pop("applied"), {"trained_steps": int(sums["steps"])}
        for name in DROPS:  # Each epoch meets every segment.
            counts[name] = -(-int(sums.pop(name)) // self._settings.epochs)
        return Update(applied > 0, applied < self._passes, counts, sums, priorities)

    def reduced_gradient(self, tensors: Tensors) -> Gradient:
        """Of the mean loss of a whole batch, over all ranks, before clipping."""
        return self._reduced(self._prepare(tensors))

    def _step(self) -> Tensor:
        with tf.device(self._stager.device):
            return self._train(self._stager.unstage())

    def _train_on(self, staged: list[Tensor]) -> Tensor:
        prepared, state = self._prepare(self._stager.packing.unpack_on_device(staged)), self._state
        run = self._one_pass if self._passes == 1 else self._epochs
        report, priorities = run(prepared)

        def finish() -> None:
            state.agent.after_update(state.updates.assign_add(1))

        tf.cond(report[self.names.index("applied")] > 0, finish, lambda: None)
        return tf.concat([report, priorities], 0)

    def _epochs(self, prepared: Prepared) -> tuple[Tensor, Tensor]:
        size, settings = self._stager.batch_size, self._settings
        places = -(-size // settings.minibatches) * settings.minibatches  # Some only fill up.
        seed = [self._seed, self._state.updates + 0]
        draws = tf.random.stateless_uniform([settings.epochs, places], seed)
        orders = tf.reshape(tf.argsort(draws), [self._passes, -1])

        def one(index: Tensor, reports: Any, priorities: Tensor) -> tuple[Tensor, Any, Tensor]:
            order = orders[index]
            part = prepared.select(tf.minimum(order, size - 1), tf.cast(order < size, tf.float32))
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

    def _one_pass(self, prepared: Prepared, weight: Tensor = 1.0) -> tuple[Tensor, Tensor]:
        gradient = self._reduced(prepared)
        return self._apply(gradient, weight), gradient.priorities

    def _reduced(self, prepared: Prepared) -> Gradient:
        flat, *small, priorities = self._differentiate(prepared)
        if self._group.size > 1:
            wire = tf.float16 if self._settings.compression == "fp16" else tf.float32
            flat = tf.cast(self._group.sum_tensor(tf.cast(flat, wire)), tf.float32)
            small = split_like(small, self._group.sum_tensor(joined(small)))
        sums, statistics = small
        flat *= self.objective.nominal / tf.maximum(sums["steps"], 1.0)
        return Gradient(flat, sums, statistics, priorities)

    def _apply_if_finite(self, gradient: Gradient, weight: Tensor) -> Tensor:
        """Gives the report, which is all zeros if anything is not finite."""
        state, (flat, sums, statistics, _) = self._state, gradient
        norm = tf.sqrt(tf.reduce_sum(tf.square(flat)))
        # Every rank has the same sums, so every rank decides the same.
        finite = tf.math.is_finite(tf.reduce_sum(joined([norm, sums["loss/total"], statistics])))

        def apply() -> None:
            state.updater.apply(flat)
            self.objective.absorb(statistics, weight)

        # Without a step to train on, the optimizer's momentum would still move the weights.
        tf.cond(finite & (sums["steps"] > 0), apply, lambda: None)
        if state.loss_scale:
            state.loss_scale.adjust(finite)
        report = sums | {"applied": 1.0, "optimizer/gradient_norm": norm * sums["steps"]}
        self.names[:] = sorted(report)
        return tf.where(finite, joined(report), 0.0)
