"""One update, traced once: unstage, prepare, and for each minibatch differentiate and apply."""

from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.config.layout import LearnerSettings
from r2d2.data.batch import Tensor, Tensors
from r2d2.learner.device_io import read_later, read_now
from r2d2.learner.flat import joined, split_like
from r2d2.learner.objective import Gradient, Objective, Prepared
from r2d2.learner.progress import DROPS
from r2d2.learner.state import LearnerState
from r2d2.networks.cores import unrolling
from r2d2.pipeline.stage import Stager
from r2d2.system import seeds
from r2d2.system.group import Group


class Update(NamedTuple):
    applied: bool  # False if no gradient was finite. Nothing has changed then.
    skipped: bool  # True if any was not.
    counts: dict[str, int]  # What to add to the run's counters.
    sums: dict[str, float]  # Of "steps", and of each metric over them.
    priorities: np.ndarray
    by_policy: dict[str, dict[str, float]] = {}  # noqa: RUF012  Where there are several: sums.
    staleness: Sequence[int] = ()  # Of each gradient that a store has applied.


class Execution(NamedTuple):
    """How the step runs."""

    xla: bool
    # The host only queues work, as for a GPU. No branch is then taken, since the host would have
    # to fetch its condition, and results are read by another thread.
    queued: bool = False
    # Set where XLA was only a default, and the user's code may not compile. It is told why.
    fall_back: Callable[[str], None] | None = None


class TrainStep:
    def __init__(
        self,
        state: LearnerState,
        objective: Objective,
        stager: Stager,
        group: Group,
        settings: LearnerSettings,
        execution: Execution,
        seed: int,
    ) -> None:
        self._state, self._stager, self._group, self._settings = state, stager, group, settings
        self.objective, self._passes = objective, settings.epochs * settings.minibatches
        self._seed = seeds.derive(seed, "minibatches", group.rank)
        self.names: list[str] = []  # Of the sums in a report. Known once the step is traced.
        self._arrange(execution)

    def _arrange(self, execution: Execution) -> None:
        def compiled(function: Callable[..., Any], wanted: bool) -> Callable[..., Any]:
            return tf.function(function, jit_compile=True, autograph=False) if wanted else function

        self.execution, xla = execution, execution.xla
        # Horovod's ops cannot be compiled, so with other ranks the parts around them are.
        whole, parts = xla and self._group.size == 1, xla and self._group.size > 1
        # A GPU has no kernel of TensorFlow's own that splits bytes.
        self._unpack = compiled(self._stager.unpack, execution.queued and not xla)
        self._begin = compiled(self._prepare_staged, parts)
        self._differentiate = compiled(self._differentiate_part, parts)
        self._apply = compiled(self._apply_if_finite, parts)
        self._end = compiled(self._count_update, parts)
        self.train = compiled(self._train_on, whole)
        self.traced = tf.function(self._step, autograph=False)
        self._function: Any = None

    def trace(self) -> Any:
        """The step as a concrete function. Tracing takes seconds, which the actors can use."""
        if self._function is None:
            self._try_xla()
            self._function = self.traced.get_concrete_function()
        return self._function

    def _try_xla(self) -> None:
        xla, _, fall_back = self.execution
        if xla and fall_back and any(reasons := self._group.gather(self._why_not_xla())):
            fall_back(next(filter(None, reasons)))
            self._arrange(self.execution._replace(xla=False))

    def prime(self) -> None:
        """Shows the terms a batch before any is trained on. Every rank must call this together."""

        def total(nest: Any) -> Any:
            return split_like(nest, tf.constant(self._group.sum(joined(nest).numpy())))

        stager = self._stager
        with tf.device("CPU:0"):
            tensors = {k: tf.constant(x) for k, x in stager.arrays(stager.latest).items()}
            for term in self._state.terms.values():  # The first sets the rewards' unit.
                term.prime(self._state.batch(tensors, stager.spec), total)
        self._state.agent.weights_loaded()

    def launch(self) -> Future[Update]:
        """Trains on the oldest staged batch, which must be there."""
        read = read_later if self.execution.queued else read_now
        return read(self.trace()(), self._update_from)

    def __call__(self) -> Update:
        return self.launch().result()

    def _update_from(self, result: np.ndarray) -> Update:
        report, priorities = np.split(result, [len(self.names)])
        sums = dict(zip(self.names, report.tolist(), strict=True))
        applied, counts = sums.pop("applied"), {"trained_steps": int(sums["steps"])}
        for name in DROPS:  # Each epoch meets every segment.
            counts[name] = -(-int(sums.pop(name)) // self._settings.epochs)
        return Update(applied > 0, applied < self._passes, counts, sums, priorities)

    def _why_not_xla(self) -> str | None:
        """Lowers all of an update that can hold the user's code. Nothing runs."""

        def update(staged: list[Tensor]) -> Tensor:
            gradient = self._differentiate_part(self._prepare_staged(staged)[0], None)
            return self._count_update(self._apply_if_finite(gradient, 1.0), gradient.priorities)

        with tf.device(self._stager.device):
            function = tf.function(update, jit_compile=True, autograph=False)
            staged = [tf.zeros(part.shape, part.dtype) for part in self._stager.parts]
            function.get_concrete_function(staged)  # Its errors are not XLA's.
            try:
                function.experimental_get_compiler_ir(staged)(stage="hlo_serialized")
            except (ValueError, tf.errors.OpError) as error:
                return " ".join(str(error).split())[:400]
        return None

    def reduced_gradient(self, tensors: Tensors) -> Gradient:
        """Of the mean loss of a whole batch, over all ranks, before clipping."""
        gradient = self._summed(self._differentiate(self.objective.prepare(tensors), None))
        return gradient._replace(flat=self._mean(gradient))

    def _step(self) -> Tensor:
        with tf.device(self._stager.device), unrolling(self.execution.queued):
            return self.train(self._stager.unstage())

    def _train_on(self, staged: list[Tensor]) -> Tensor:
        prepared, orders = self._begin(staged)
        if orders is None:
            return self._end(*self._one_pass(prepared, None, 1.0))

        def one(index: Tensor, reports: Any, priorities: Tensor) -> tuple[Tensor, Any, Tensor]:
            # Inputs are normalized alike in all passes. The last stands for the batch.
            weight = tf.cast(index == self._passes - 1, tf.float32) * self._settings.minibatches
            report, own = self._one_pass(prepared, orders[index], weight)
            priorities = tf.tensor_scatter_nd_update(priorities, orders[index][:, None], own)
            return index + 1, reports.write(index, report), priorities

        places = orders.shape[1] * self._settings.minibatches
        start = (0, tf.TensorArray(tf.float32, self._passes), tf.zeros([places]))
        _, reports, priorities = tf.while_loop(
            lambda index, *_: index < self._passes, one, start, parallel_iterations=1
        )
        return self._end(tf.reduce_sum(reports.stack(), 0), priorities[: self._stager.batch_size])

    def _prepare_staged(self, staged: list[Tensor]) -> tuple[Prepared, Tensor]:
        """Also gives the segments of each pass, if there are several."""
        prepared, settings = self.objective.prepare(self._unpack(staged)), self._settings
        if self._passes == 1:
            return prepared, None
        places = -(-self._stager.batch_size // settings.minibatches) * settings.minibatches
        seed = [self._seed, self._state.updates + 0]
        draws = tf.random.stateless_uniform([settings.epochs, places], seed)
        # As int64, since TensorFlow keeps int32 on the host.
        return prepared, tf.cast(tf.reshape(tf.argsort(draws), [self._passes, -1]), tf.int64)

    def _one_pass(self, prepared: Prepared, order: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
        gradient = self._summed(self._differentiate(prepared, order))
        return self._apply(gradient, weight), gradient.priorities

    def _differentiate_part(self, prepared: Prepared, order: Tensor) -> Gradient:
        if order is not None:  # Places past the batch's end only fill up.
            size = self._stager.batch_size
            prepared = prepared.select(
                tf.minimum(order, size - 1), tf.cast(order < size, tf.float32)
            )
        gradient = self.objective.differentiate(prepared)
        halved = self._group.size > 1 and self._settings.compression == "fp16"
        return gradient._replace(flat=tf.cast(gradient.flat, tf.float16)) if halved else gradient

    def _summed(self, gradient: Gradient) -> Gradient:
        if self._group.size == 1:
            return gradient
        flat, *small, priorities = gradient
        sums, statistics = split_like(small, self._group.sum_tensor(joined(small)))
        return Gradient(self._group.sum_tensor(flat), sums, statistics, priorities)

    def _mean(self, gradient: Gradient) -> Tensor:
        share = self.objective.nominal / tf.maximum(gradient.sums["steps"], 1.0)
        return tf.cast(gradient.flat, tf.float32) * share

    def _apply_if_finite(self, gradient: Gradient, weight: Tensor) -> Tensor:
        """Gives the report, which is all zeros if anything is not finite."""
        state, flat, (_, sums, statistics, _) = self._state, self._mean(gradient), gradient
        norm = tf.sqrt(tf.reduce_sum(tf.square(flat)))
        # Every rank has the same sums, so every rank decides the same.
        finite = tf.math.is_finite(tf.reduce_sum(joined([norm, sums["loss/total"], statistics])))

        def apply() -> None:
            state.updater.apply(flat)
            self.objective.absorb(statistics, weight)

        # Without a step to train on, the optimizer's momentum would still move the weights.
        self._only_if(finite & (sums["steps"] > 0), apply)
        if state.loss_scale:
            state.loss_scale.adjust(finite)
        report = sums | {"applied": 1.0, "optimizer/gradient_norm": norm * sums["steps"]}
        self.names[:] = sorted(report)
        return tf.where(finite, joined(report), 0.0)

    def _count_update(self, report: Tensor, priorities: Tensor) -> Tensor:
        """Gives all that the host gets of an update."""
        state = self._state

        def count() -> None:
            state.agent.after_update(state.updates.assign_add(1))

        self._only_if(report[self.names.index("applied")] > 0, count)
        return tf.concat([report, priorities], 0)

    def _only_if(self, condition: Tensor, change: Callable[[], None]) -> None:
        if not self.execution.queued:
            tf.cond(condition, change, lambda: None)
            return
        variables = list(self._state.variables().values())
        before = [tf.identity(tf.convert_to_tensor(variable)) for variable in variables]
        change()
        for variable, old in zip(variables, before, strict=True):
            variable.assign(tf.where(condition, tf.convert_to_tensor(variable), old))
