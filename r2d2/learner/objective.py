"""What an update minimizes: the agent's loss, with curiosity, auxiliary losses and filters."""

from typing import Any, NamedTuple

import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.config.errors import InputError
from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.data.segment import SegmentSpec
from r2d2.learner.state import LearnerState
from r2d2.losses.clipping import sampled_kl
from r2d2.losses.statistics import masked_mean, priority
from r2d2.pipeline.mixer import DEMO
from r2d2.pipeline.split import assemble


class Work(NamedTuple):
    """A batch, ready for any number of passes."""

    tensors: Tensors  # Time-major where the name has a slash, and otherwise by segment.
    prepared: Any  # From `Agent.prepare`.

    def select(self, segments: Tensor, real: Tensor) -> "Work":
        """A minibatch. `real` is 0 where a segment only fills it up."""
        tensors = {k: tf.gather(x, segments, axis=int("/" in k)) for k, x in self.tensors.items()}
        tensors["real"] = real
        if not isinstance(self.prepared, tuple):
            return Work(tensors, tf.gather(self.prepared, segments))
        state, rest = self.prepared
        rest = tf.nest.map_structure(lambda x: tf.gather(x, segments, axis=1), rest)
        return Work(tensors, (tf.gather(state, segments), rest))


class Gradient(NamedTuple):
    flat: Tensor
    sums: Tensor  # One for each of `Objective.names`.
    moments: Tensor  # For `Objective.absorb`.
    priorities: Tensor


class Objective:
    def __init__(self, state: LearnerState, spec: SegmentSpec) -> None:
        self._state, self._spec, self._config = state, spec, state.config
        learner = state.config.learner
        # Sums are divided by this before they are reduced, to keep them in range for float16.
        self.nominal = learner.batch_size * spec.length / learner.minibatches
        self.names: list[str] = []  # Known once `differentiate` is traced.
        self._agents_moments = 0  # So is this.

    def prepare(self, tensors: Tensors) -> Work:
        state, max_age = self._state, self._config.filter.max_age
        tensors = tensors | {"real": tf.ones_like(tensors["weight"])}
        if max_age is not None:
            tensors["young"] = tf.cast(state.updates - tensors["version"] <= max_age, tf.float32)
        if state.curiosity:
            tensors["curiosity/reward"] = state.curiosity.reward(self._batch(tensors))
        return Work(tensors, state.agent.prepare(self._batch(tensors)))

    def differentiate(self, work: Work) -> Gradient:
        """The gradient is of this rank's summed loss over `nominal`."""
        state, tensors, batch = self._state, work.tensors, self._batch(work.tensors)
        scale = state.loss_scale.variable.read_value() if state.loss_scale else 1.0
        with tf.GradientTape() as tape:
            loss, moments = self._loss(batch, work.prepared)
            near = self._near(loss, batch)
            trained = batch.trained * near
            total = tf.reduce_sum(loss.per_step * trained * tensors["weight"]) / self.nominal
            total *= scale
        weights = [weight.value for weight in state.trainable]
        gradients = tape.gradient(total, weights, unconnected_gradients="zero")
        flat = tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

        metrics = {"steps": 1.0, "loss/total": loss.per_step, **loss.metrics}
        metrics["loss/error"] = tf.abs(loss.error)
        if self._config.uses_demos:
            demo = tf.cast(tensors["source"] == DEMO, tf.float32)
            metrics |= {"demos/step_share": demo, "demos/error": demo * tf.abs(loss.error)}
        if state.curiosity:
            metrics["curiosity/reward_size"] = tf.abs(tensors["curiosity/reward"])
        sums = {name: tf.reduce_sum(value * trained) for name, value in metrics.items()}
        sums["dropped_by_age"] = tf.reduce_sum(tensors["real"] * (1 - tensors.get("young", 1)))
        sums["dropped_by_kl"] = tf.reduce_sum(tensors["real"] * (1 - near))
        self.names[:] = sums
        priorities = priority(loss.error, trained, state.eta)
        flat = flat / scale if state.loss_scale else flat
        return Gradient(flat, tf.stack(list(sums.values())), moments, priorities)

    def absorb(self, moments: Tensor, seen: Tensor) -> None:
        """The agent and its model count each row `seen` times."""
        state, own = self._state, self._agents_moments
        rest = state.agent.model.absorb(moments, seen)
        if own:
            state.agent.absorb(seen * rest[:own])
        if state.curiosity:
            state.curiosity.absorb(rest[own:])

    def _batch(self, tensors: Tensors) -> Batch:
        batch = assemble(tensors, self._spec, self._config.env)
        return batch._replace(
            trained=batch.trained * tensors["real"] * tensors.get("young", 1),
            reward=batch.reward + tensors.get("curiosity/reward", 0),
        )

    def _loss(self, batch: Batch, prepared: Any) -> tuple[Loss, Tensor]:
        state, model = self._state, self._state.agent.model
        with model.watching() as features:
            loss = state.agent.loss(batch, prepared)
        added, moments = [], model.moments(batch.sequence)
        if loss.moments is not None:
            moments = tf.concat([moments, loss.moments], 0)
            self._agents_moments = loss.moments.shape[0]
        if state.auxiliary.heads:
            added.append(state.auxiliary.loss(batch, features[-1]))
        if state.curiosity:
            per_step, metrics, more = state.curiosity.loss(batch)
            added.append((per_step, metrics))
            moments = tf.concat([moments, more], 0)
        for per_step, metrics in added:
            loss = loss._replace(per_step=loss.per_step + per_step, metrics=loss.metrics | metrics)
        return loss, moments

    def _near(self, loss: Loss, batch: Batch) -> Tensor:
        """1 for each segment that filter.max_kl lets through."""
        if self._state.max_kl is None:
            return 1.0
        if loss.log_ratio is None:
            raise InputError(
                f"filter.max_kl needs a policy's log-probabilities, which {self._config.agent.name}"
                " does not have. Use filter.max_age."
            )
        distance = masked_mean(sampled_kl(loss.log_ratio), batch.trained, 0)
        return 1 - tf.cast(distance > self._state.max_kl, tf.float32)
