"""One update, traced once: unstage, differentiate, reduce over ranks, clip, apply."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor, Tensors
from r2d2.learner.group import Group
from r2d2.learner.state import LearnerState
from r2d2.losses.statistics import priority
from r2d2.pipeline.mixer import DEMO
from r2d2.pipeline.split import assemble
from r2d2.pipeline.stage import Stager


class Update(NamedTuple):
    applied: bool  # False if the gradient was not finite. Nothing has changed then.
    trained_steps: int  # Over all ranks.
    sums: np.ndarray  # One for each of TrainStep.names.
    keys: np.ndarray
    priorities: np.ndarray


class TrainStep:
    def __init__(self, state: LearnerState, stager: Stager, group: Group, xla: bool) -> None:
        self._state, self._stager, self._group = state, stager, group
        self._config, self._agent = state.config, state.agent
        self._weights = self._agent.model.trainable
        # Sums are divided by this before they are reduced, to keep them in range for float16.
        self._nominal = float(self._config.learner.batch_size * stager.spec.length)
        self.names: list[str] = []
        # Horovod's ops cannot be compiled, so the two halves around them are.
        self._local = tf.function(self._differentiate, jit_compile=xla, autograph=False)
        self._apply = tf.function(self._apply_if_finite, jit_compile=xla, autograph=False)
        self.traced = tf.function(self._step, autograph=False)
        self.function = self.traced.get_concrete_function()

    def __call__(self) -> Update:
        """Trains on the oldest staged batch, which must be there."""
        report, keys, priorities = self.function()
        report = report.numpy()
        return Update(bool(report[0]), int(report[1]), report[1:], keys.numpy(), priorities.numpy())

    def reduced_gradient(self, tensors: Tensors) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The flat gradient of the mean loss over all ranks, sums, moments and priorities."""
        gradient, sums, moments, priorities = self._local(tensors)
        if self._group.size > 1:
            wire = tf.float16 if self._config.learner.compression == "fp16" else tf.float32
            gradient = tf.cast(self._group.sum_tensor(tf.cast(gradient, wire)), tf.float32)
            both = self._group.sum_tensor(tf.concat([sums, moments], 0))
            sums, moments = both[: len(self.names) - 1], both[len(self.names) - 1 :]
        return gradient * (self._nominal / tf.maximum(sums[0], 1.0)), sums, moments, priorities

    def _step(self) -> tuple[Tensor, Tensor, Tensor]:
        tensors = self._stager.unstage()
        with tf.device(self._stager.device):
            gradient, sums, moments, priorities = self.reduced_gradient(tensors)
            return self._apply(gradient, sums, moments), tensors["key"], priorities

    def _differentiate(self, tensors: Tensors) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        batch = assemble(tensors, self._stager.spec, self._config.env)
        trained, prepared = batch.trained, self._agent.prepare(batch)
        with tf.GradientTape() as tape:
            loss = self._agent.loss(batch, prepared)
            total = tf.reduce_sum(loss.per_step * trained * tensors["weight"]) / self._nominal
        gradients = tape.gradient(
            total, [weight.value for weight in self._weights], unconnected_gradients="zero"
        )
        demo = tf.cast(tensors["source"] == DEMO, tf.float32)
        metrics = {"steps": 1.0, "loss/total": loss.per_step, **loss.metrics}
        metrics["loss/error"] = tf.abs(loss.error)
        if self._config.uses_demos:
            metrics |= {"demos/step_share": demo, "demos/error": demo * tf.abs(loss.error)}
        self.names[:] = [*metrics, "optimizer/gradient_norm"]
        return (
            tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0),
            tf.stack([tf.reduce_sum(value * trained) for value in metrics.values()]),
            self._agent.model.moments(batch.sequence),
            priority(loss.error, trained, self._state.eta),
        )

    def _apply_if_finite(self, gradient: Tensor, sums: Tensor, moments: Tensor) -> Tensor:
        state, norm = self._state, tf.sqrt(tf.reduce_sum(tf.square(gradient)))
        # Every rank has the same sums, so every rank decides the same.
        finite = tf.math.is_finite(norm + sums[1] + tf.reduce_sum(moments))

        def apply() -> None:
            limit = state.optimizer_settings.clip_norm
            clipped = gradient if limit is None else gradient * (limit / tf.maximum(norm, limit))
            parts = tf.split(clipped, [int(np.prod(w.shape)) for w in self._weights])
            shaped = [tf.reshape(x, w.shape) for x, w in zip(parts, self._weights, strict=True)]
            state.optimizer.apply(shaped, self._weights)
            self._agent.model.absorb(moments)
            self._agent.after_update(state.updates.assign_add(1))

        tf.cond(finite, apply, lambda: None)
        return tf.concat([[tf.cast(finite, tf.float32)], sums, [norm * sums[0]]], 0)

    def means(self, sums: np.ndarray) -> dict[str, float]:
        """Metrics from `Update.sums`, added up over any number of updates."""
        if not sums[0]:
            return {}
        means = dict(zip(self.names[1:], (sums[1:] / sums[0]).tolist(), strict=True))
        error = means.pop("demos/error", None)
        if means.get("demos/step_share") and error is not None:
            means["demos/error"] = error / means["demos/step_share"]
        return means
