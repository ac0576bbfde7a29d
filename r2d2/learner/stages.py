"""The stages of one policy's update: prepare a batch, and for each minibatch a gradient and apply.

`step.py` puts an allreduce between the last two, and `async_store.py` a store.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2 import seeds
from r2d2.config.layout import LearnerSettings
from r2d2.data.batch import Tensor
from r2d2.data.segment import DROPS
from r2d2.learner.flat import joined
from r2d2.learner.objective import Gradient, Objective, Prepared
from r2d2.learner.state import LearnerState
from r2d2.networks.cores import unrolling
from r2d2.pipeline.stage import Stager
from r2d2.ranks.group import Group


class UpdateResult(NamedTuple):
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


class Stages:
    def __init__(
        self,
        state: LearnerState,
        objective: Objective,
        stager: Stager,
        group: Group,
        settings: LearnerSettings,
        execution: Execution,
        seed: int,
        counts: bool = True,
    ) -> None:
        """Unless it `counts`, its batch is only a part of an update, which its owner counts."""
        self.state, self.objective, self.stager, self.group = state, objective, stager, group
        self.settings, self.execution, self._counts = settings, execution, counts
        self.passes = settings.epochs * settings.minibatches
        travels = group.size > 1 or settings.asynchronous
        self.sent_as = tf.float16 if travels and settings.compression == "fp16" else tf.float32
        with tf.device(stager.device):  # As a constant, each seed would need its own compilation.
            self._seed = tf.Variable(seeds.derive(seed, "minibatches", group.rank), dtype=tf.int64)
        self.names: list[str] = []  # Of the sums in a report. Known once `apply` is traced.

    def try_xla(self) -> None:
        """Every rank must call this together, before it compiles."""
        xla, _, fall_back = self.execution
        if xla and fall_back and any(reasons := self.group.gather(self._why_not_xla())):
            fall_back(next(filter(None, reasons)))
            self.execution = self.execution._replace(xla=False)

    def variables(self) -> list[Any]:
        return list(self.state.variables().values())

    def function(self, body: Callable[..., Any], compiled: bool) -> Any:
        """A traced function that runs on the training device."""

        def placed(*arguments: Any) -> Any:
            with tf.device(self.stager.device), unrolling(self.execution.queued):
                return body(*arguments)

        return tf.function(placed, autograph=False, jit_compile=compiled)

    def _unpack(self, staged: list[Tensor]) -> Any:
        """A GPU has no kernel of TensorFlow's own that splits bytes."""
        compiled = self.execution.queued and not self.execution.xla
        return (self.function(self.stager.unpack, True) if compiled else self.stager.unpack)(staged)

    def _why_not_xla(self) -> str | None:
        """Lowers all of an update that can hold the user's code. Nothing runs."""

        def update(staged: list[Tensor]) -> Tensor:
            gradient = self.gradient(self.prepare(staged)[0], None)
            return self.finish(self.apply(gradient, 1.0), gradient.priorities)

        with tf.device(self.stager.device):
            function = tf.function(update, jit_compile=True, autograph=False)
            staged = [tf.zeros(part.shape, part.dtype) for part in self.stager.parts]
            function.get_concrete_function(staged)  # Its errors are not XLA's.
            try:
                function.experimental_get_compiler_ir(staged)(stage="hlo_serialized")
            except (ValueError, tf.errors.OpError) as error:
                return " ".join(str(error).split())[:400]
        return None

    def prepare(self, staged: list[Tensor]) -> tuple[Prepared, Tensor]:
        """Also gives the segments of each pass, if there are several."""
        prepared, settings = self.objective.prepare(self._unpack(staged)), self.settings
        if self.passes == 1:
            return prepared, None
        places = -(-self.stager.batch_size // settings.minibatches) * settings.minibatches
        seed = [self._seed + 0, self.state.updates + 0]
        draws = tf.random.stateless_uniform([settings.epochs, places], seed)
        # As int64, since TensorFlow keeps int32 on the host.
        return prepared, tf.cast(tf.reshape(tf.argsort(draws), [self.passes, -1]), tf.int64)

    def gradient(self, prepared: Prepared, order: Tensor) -> Gradient:
        if order is not None:  # Places past the batch's end only fill up.
            size = self.stager.batch_size
            prepared = prepared.select(
                tf.minimum(order, size - 1), tf.cast(order < size, tf.float32)
            )
        gradient = self.objective.differentiate(prepared)
        return gradient._replace(flat=tf.cast(gradient.flat, self.sent_as))

    def mean(self, gradient: Gradient) -> Tensor:
        share = self.objective.nominal / tf.maximum(gradient.sums["steps"], 1.0)
        return tf.cast(gradient.flat, tf.float32) * share

    def apply(self, gradient: Gradient, weight: Tensor) -> Tensor:
        """Gives the report, which is all zeros if anything is not finite."""
        state, flat, (_, sums, statistics, _) = self.state, self.mean(gradient), gradient
        norm = tf.sqrt(tf.reduce_sum(tf.square(flat)))
        # Every rank has the same sums, so every rank decides the same.
        finite = tf.math.is_finite(tf.reduce_sum(joined([norm, sums["loss/total"], statistics])))

        def change() -> None:
            state.optimizers.apply(flat)
            self.objective.absorb(statistics, weight)

        # Without a step to train on, the optimizer's momentum would still move the weights.
        self._only_if(finite & (sums["steps"] > 0), change)
        if state.loss_scale:
            state.loss_scale.adjust(finite)
        report = sums | {"applied": 1.0, "optimizer/gradient_norm": norm * sums["steps"]}
        self.names[:] = sorted(report)
        return tf.where(finite, joined(report), 0.0)

    def finish(self, report: Tensor, priorities: Tensor) -> Tensor:
        """Gives all that the host gets of an update."""
        if self._counts:
            self._only_if(report[self.names.index("applied")] > 0, self.count)
        return tf.concat([report, priorities], 0)

    def count(self) -> None:
        updates = self.state.updates.assign_add(1)
        self.state.agent.after_update(updates)
        self.state.average.follow(updates)

    def result(self, report: np.ndarray, priorities: np.ndarray) -> UpdateResult:
        """`report` is the sum of the passes' own."""
        sums = dict(zip(self.names, report.tolist(), strict=True))
        applied, counts = sums.pop("applied"), {"trained_steps": int(sums["steps"])}
        for name in DROPS:  # Each epoch meets every segment.
            counts[name] = -(-int(sums.pop(name)) // self.settings.epochs)
        return UpdateResult(applied > 0, applied < self.passes, counts, sums, priorities)

    def _only_if(self, condition: Tensor, change: Callable[[], None]) -> None:
        if not self.execution.queued:
            tf.cond(condition, change, lambda: None)
            return
        variables = self.variables()
        before = [tf.identity(tf.convert_to_tensor(variable)) for variable in variables]
        change()
        for variable, old in zip(variables, before, strict=True):
            variable.assign(tf.where(condition, tf.convert_to_tensor(variable), old))
