"""Charges an agent for each step's costs, at the multipliers that `samplers/` steers."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import tensorflow as tf

from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.losses.returns import n_step_returns
from r2d2.networks.encoders import Torsos
from r2d2.networks.normalizer import RewardNormalizer
from r2d2.networks.predictors import predict, predictor
from r2d2.terms.term import Addition, Forward, Term

_SCALE = 10.0  # The critic's output of 1 stands for so many typical costs.
_TRACE_DECAY = 0.9


class Constraints(Term):
    """The charge is not the cost, but the cost critic's TD error.

    Along a trace those add up to the cost's advantage, so any agent follows the Lagrangian's
    gradient. They average 0, so its own critic need not learn anew when a multiplier moves.
    """

    def __init__(self, agent: Any, multipliers: Tensors) -> None:
        super().__init__(agent, None)
        model, self._multipliers = agent.model, multipliers
        settings = replace(model.settings, torso="auto")
        self._encode = Torsos(settings, "float32", model.env.observations, model.read.images)
        width = self._encode(model.read(model.example())).shape[-1]
        self.encoder, self.critic = self._encode.parts, predictor(width, len(multipliers))
        self.critic.layers[-1].kernel.assign(0 * self.critic.layers[-1].kernel)
        self.units = {name: RewardNormalizer() for name in multipliers}

    def signals(self) -> Sequence[str]:
        return list(self._multipliers)

    def reward(self, batch: Batch) -> Tensor:
        discount_t, charges = self.agent.settings.discount * batch.continues, []
        for name, value in self._values(batch).items():
            error_t = self._cost_t(batch, name) + discount_t * value[1:] - value[:-1]
            charges.append(self._multipliers[name] * error_t)
        return -tf.add_n(charges)

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        discount_t, losses = self.agent.settings.discount * batch.continues, {}
        for name, value in self._values(batch).items():
            steps = self._cost_t(batch, name), discount_t, batch.trained
            target_t = n_step_returns(value[1:], *steps, None, _TRACE_DECAY)
            losses[f"{name}/critic_loss"] = 0.5 * tf.square((target_t - value[:-1]) / _SCALE)
        return Addition(tf.add_n(list(losses.values())), losses, self._moments(batch))

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        self.absorb(total(self._moments(batch)))

    def absorb(self, statistics: dict[str, Any]) -> None:
        for name, unit in self.units.items():
            unit.update(statistics[name])

    def _moments(self, batch: Batch) -> dict[str, Any]:
        costs = {name: batch.sequence.signals[name][1:] for name in self.units}
        paid = {name: batch.trained * tf.cast(x != 0, tf.float32) for name, x in costs.items()}
        return {name: unit.moments(costs[name], paid[name]) for name, unit in self.units.items()}

    def _cost_t(self, batch: Batch, name: str) -> Tensor:
        return self.units[name].call(batch.sequence.signals[name][1:])

    def _values(self, batch: Batch) -> Tensors:
        """`float32[T + 1, batch]` by name. It has no memory: the agent's critic learns the rest."""
        features = self._encode(self.agent.model.read(batch.sequence))
        features = tf.reshape(features, [batch.sequence.first.shape[0], -1, features.shape[-1]])
        values = tf.unstack(_SCALE * predict(self.critic, features), axis=-1)
        return dict(zip(self.units, values, strict=True))
