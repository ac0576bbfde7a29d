"""What an update minimizes: the agent's loss and its terms', on the steps that the filters keep."""

import contextlib
from typing import Any, NamedTuple

import tensorflow as tf

from r2d2.data.batch import Batch, Loss, Tensor, Tensors
from r2d2.data.segment import SegmentSpec
from r2d2.errors import InputError
from r2d2.learner.state import LearnerState
from r2d2.losses.clipping import sampled_kl
from r2d2.losses.statistics import masked_mean, priority
from r2d2.networks.network import Network
from r2d2.pipeline.mixer import DEMO, FRESH
from r2d2.terms.term import Forward


class Prepared(NamedTuple):
    """A batch, ready for any number of passes."""

    tensors: Tensors  # Time-major where the name has a slash, and otherwise by segment.
    states: Any  # From `Agent.prepare`.
    targets: Tensors  # From `Agent.targets`.

    def select(self, segments: Tensor, real: Tensor) -> "Prepared":
        """A minibatch. `real` is 0 where a segment only fills it up."""

        def gathered(nest: Any, axis: int) -> Any:
            return tf.nest.map_structure(lambda x: tf.gather(x, segments, axis=axis), nest)

        tensors = {k: gathered(x, int("/" in k)) for k, x in self.tensors.items()} | {"real": real}
        return Prepared(tensors, gathered(self.states, 0), gathered(self.targets, 1))


class Gradient(NamedTuple):
    flat: Tensor
    sums: Tensors  # Over the trained steps: "steps", the dropped segments, and each metric.
    statistics: dict[str, Any]  # For `Objective.absorb`, by the name of their term.
    priorities: Tensor


class Objective:
    def __init__(self, state: LearnerState, spec: SegmentSpec, nominal: float, demos: bool) -> None:
        """Sums are divided by `nominal` steps before they are reduced, for float16's sake."""
        self._state, self._spec, self._demos = state, spec, demos
        self.nominal = nominal

    def prepare(self, tensors: Tensors) -> Prepared:
        state, max_age = self._state, self._state.filter.max_age
        tensors = tensors | {"real": tf.ones_like(tensors["weight"])}
        if max_age is not None:
            tensors["young"] = tf.cast(state.updates - tensors["version"] <= max_age, tf.float32)
        batch = self.batch(tensors)
        rewards: Tensors = {
            f"reward/{name}": term.reward(batch) for name, term in state.terms.items()
        }
        rewards = {name: reward for name, reward in rewards.items() if reward is not None}
        return Prepared(tensors | rewards, *state.prepare(self._paid(batch, rewards)))

    def differentiate(self, prepared: Prepared) -> Gradient:
        """The gradient is of this rank's summed loss over `nominal`."""
        state, tensors, batch = self._state, prepared.tensors, self.batch(prepared.tensors)
        scale = state.loss_scale.variable.read_value() if state.loss_scale else 1.0
        with tf.GradientTape() as tape:
            loss, statistics = self._loss(batch._replace(targets=prepared.targets), prepared.states)
            near = self._near(loss, batch)
            trained = batch.trained * near
            total = tf.reduce_sum(loss.per_step * trained * tensors["weight"]) / self.nominal
            total *= scale
        weights = [weight.value for weight in state.optimizers.weights]
        gradients = tape.gradient(total, weights, unconnected_gradients="zero")
        flat = tf.concat([tf.reshape(gradient, [-1]) for gradient in gradients], 0)

        metrics = {"steps": 1.0, "loss/total": loss.per_step, **loss.metrics}
        metrics["loss/error"] = tf.abs(loss.error)
        if self._demos:
            demo = tf.cast(tensors["source"] == DEMO, tf.float32)
            metrics |= {"demos/step_share": demo, "demos/error": demo * tf.abs(loss.error)}
        metrics |= {f"{name}/reward_size": tf.abs(x) for name, x in self._rewards(tensors).items()}
        sums = {name: tf.reduce_sum(value * trained) for name, value in metrics.items()}
        sums["dropped_by_age"] = tf.reduce_sum(tensors["real"] * (1 - tensors.get("young", 1)))
        sums["dropped_by_kl"] = tf.reduce_sum(tensors["real"] * (1 - near))
        priorities = priority(loss.error, trained, state.eta)
        return Gradient(flat / scale if state.loss_scale else flat, sums, statistics, priorities)

    def absorb(self, statistics: dict[str, Any], weight: Tensor) -> None:
        """`weight` is how often this pass counts, for those that take in a batch once."""
        for name, own in statistics.items():
            term = self._state.terms[name]
            if not term.absorbs_every_pass:
                own = tf.nest.map_structure(lambda x: weight * x, own)
            term.absorb(own)

    def batch(self, tensors: Tensors) -> Batch:
        batch = self._state.batch(tensors, self._spec)
        trained = batch.trained * tensors["real"] * tensors.get("young", 1)
        fresh = tf.cast(tensors["source"] == FRESH, tf.float32)
        return self._paid(batch._replace(trained=trained, fresh=fresh), tensors)

    def _paid(self, batch: Batch, tensors: Tensors) -> Batch:
        bonuses = self._rewards(tensors)
        return batch._replace(reward=sum(bonuses.values(), batch.reward), bonuses=bonuses)

    def _rewards(self, tensors: Tensors) -> Tensors:
        names = [name for name in self._state.terms if f"reward/{name}" in tensors]
        return {name: tensors[f"reward/{name}"] for name in names}

    def _loss(self, batch: Batch, prepared: Any) -> tuple[Loss, dict[str, Any]]:
        agent = self._state.agent
        with contextlib.ExitStack() as stack:
            records = {
                name: stack.enter_context(network.training())
                for name, network in ({"model": agent.model} | agent.networks).items()
                if isinstance(network, Network)
            }
            loss = agent.loss(batch, prepared)
        forward, per_step, metrics = Forward(loss, records), loss.per_step, dict(loss.metrics)
        statistics = {}
        for name, term in self._state.terms.items():
            added = term.loss(batch, forward)
            per_step = per_step if added.per_step is None else per_step + added.per_step
            metrics |= {f"{name}/{key}": value for key, value in added.metrics.items()}
            statistics[name] = added.statistics
        statistics = {k: x for k, x in statistics.items() if x is not None and tf.nest.flatten(x)}
        return loss._replace(per_step=per_step, metrics=metrics), statistics

    def _near(self, loss: Loss, batch: Batch) -> Tensor:
        """1 for each segment that filter.max_kl lets through."""
        limit = self._state.filter.max_kl
        if limit is None:
            return 1.0
        if loss.log_ratio is None:
            raise InputError(
                "filter.max_kl needs a policy's log-probabilities, which "
                f"{self._state.agent.settings.name} does not have. Use filter.max_age."
            )
        distance = masked_mean(sampled_kl(loss.log_ratio), batch.trained, 0)
        return 1 - tf.cast(distance > limit, tf.float32)
