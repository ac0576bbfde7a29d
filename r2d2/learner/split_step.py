"""The train step in two halves: an asynchronous learner differentiates, and a store applies."""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.learner.flat import joined, split_like
from r2d2.learner.objective import Gradient, Prepared
from r2d2.learner.step import TrainStep, Update
from r2d2.learner.vectors import Vectors
from r2d2.networks.cores import unrolling
from r2d2.system import seeds


class Pass(NamedTuple):
    """What one optimizer step needs."""

    flat: np.ndarray
    small: np.ndarray  # The sums and the statistics.
    last: bool  # Of its batch.


class SplitStep(TrainStep):
    """Every process of the run builds the same one, and uses its own half."""

    @functools.cached_property
    def model(self) -> Vectors:
        """What a gradient depends on: weights, targets, normalizers and the count of updates."""
        skipped = self._random_states().keys() | self._state.updater.variables().keys()
        own = [x for name, x in self._state.variables().items() if name not in skipped]
        return Vectors(own, self._stager.device)

    @functools.cached_property
    def optimizer(self) -> Vectors:
        return Vectors(list(self._state.updater.variables().values()), self._stager.device)

    def _random_states(self) -> dict[str, Any]:
        variables = self._state.variables().items()
        return {k: x for k, x in variables if "seed_generator" in getattr(x, "path", "")}

    def _function_of(self, body: Callable[..., Any]) -> Any:
        def placed(*arguments: Any) -> Any:
            with tf.device(self._stager.device), unrolling(self.execution.queued):
                return body(*arguments)

        return tf.function(placed, autograph=False, jit_compile=self.execution.xla)

    # The learner's half

    def prepare_to_differentiate(self, seed: int) -> None:
        """Compiles, on a blank batch. `seed` gives this learner its own dropout."""
        self._try_xla()
        for name, state in self._random_states().items():
            state.assign([seeds.derive(seed, name) % 2**31, 0])
        self._part = self._function_of(self._to_send)
        first = self._function_of(self._prepare_staged if self._passes > 1 else self._only_pass)
        self._first = tf.function(lambda: first(self._stager.unstage()), autograph=False)
        self._stager.stage(self._stager.latest)
        next(self.passes(np.zeros(self._stager.batch_size)))

    def passes(self, priorities: np.ndarray) -> Iterator[Pass]:
        """Over the oldest staged batch, each with the weights of that moment.

        It fills in `priorities`.
        """
        if self._passes == 1:
            flat, small, priorities[:] = (x.numpy() for x in self._first())
            yield Pass(flat, small, True)
            return
        prepared, orders = self._first()
        for number, order in enumerate(orders.numpy(), 1):
            flat, small, own = (x.numpy() for x in self._part(prepared, tf.constant(order)))
            real = order < len(priorities)
            priorities[order[real]] = own[real]
            yield Pass(flat, small, number == self._passes)

    def update_of(self, reports: list[dict[str, float]], priorities: np.ndarray) -> Update:
        """From those of the passes that the store did not drop. There must be one."""
        self.names[:] = reports[0]
        total = np.sum([list(report.values()) for report in reports], 0)
        update = self._update_from(np.concatenate([total, priorities]))
        return update._replace(skipped=not all(report["applied"] for report in reports))

    def _only_pass(self, staged: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
        return self._to_send(self._prepare_staged(staged)[0], None)

    def _to_send(self, prepared: Prepared, order: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        flat, *small, priorities = self._differentiate_part(prepared, order)
        halved = self._settings.compression == "fp16"
        return tf.cast(flat, tf.float16) if halved else flat, joined(small), priorities

    # The store's half

    def prepare_to_apply(self) -> None:
        self._try_xla()

        def example() -> Gradient:
            return self._differentiate_part(self._prepare_staged(self._stager.unstage())[0], None)

        traced = tf.function(example, autograph=False).get_concrete_function()
        flat, *like, _ = traced.structured_outputs

        def apply(flat: Tensor, small: Tensor, weight: Tensor) -> Tensor:
            sums, statistics = split_like(like, small)
            return self._apply_if_finite(Gradient(flat, sums, statistics, None), weight)

        def count() -> None:
            self._state.agent.after_update(self._state.updates.assign_add(1))

        kind = tf.float16 if self._settings.compression == "fp16" else tf.float32
        size = sum(x.shape.num_elements() for x in tf.nest.flatten(like))
        specs = tf.TensorSpec(flat.shape, kind), tf.TensorSpec([size]), tf.TensorSpec([])
        self._apply_sent = self._function_of(apply).get_concrete_function(*specs)
        self.count_update = self._function_of(count).get_concrete_function()

    def apply(self, sent: Pass) -> dict[str, float]:
        """Gives the report, which is all zeros if anything is not finite."""
        # Inputs are normalized alike in all passes. The last stands for the batch.
        weight = np.float32(sent.last * self._settings.minibatches)
        report = self._apply_sent(*map(tf.constant, (sent.flat, sent.small, weight)))
        return dict(zip(self.names, report.numpy().tolist(), strict=True))
