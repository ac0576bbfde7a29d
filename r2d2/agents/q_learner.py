"""What the agents that learn Q from a target network share."""

from typing import Any

import tensorflow as tf

from r2d2.agents.agent import Agent, Loss
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Stream, Tensor, Tensors, pursued_t
from r2d2.data.spec import EnvSpec
from r2d2.losses.returns import n_step_returns
from r2d2.losses.statistics import explained_variance
from r2d2.networks.network import Network
from r2d2.networks.targets import follow
from r2d2.networks.value_head import PopArt, Rescaled


class QLearner(Agent):
    """`act` must record the extras `q_taken` and `q_best`. It gets ε among its outputs."""

    scheduled_context = ("epsilon",)

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        super().__init__(config, env, settings)
        self.target = self.add_network("target", self.make_network(self.heads()), trained=False)
        networks = self.model, self.target
        differences = [layer for network in networks for layer in self.finish(network)]
        if settings.rescale_values:
            self.value_head = Rescaled()
        elif getattr(settings, "normalize_values", False):
            values = [network.last_layer("value") for network in networks]
            self.value_head = PopArt(*values, differences=differences)
        self.move_target(1.0)

    def finish(self, network: Network) -> list[Any]:
        """Adds the agent's own layers. Gives the linear ones whose outputs are added to `value`."""
        return []

    def step(
        self, outputs: Tensors, mask: Tensor, noise: Noise, stream: Stream
    ) -> tuple[Tensors, Tensors, Tensors]:
        epsilon = stream.context.get("epsilon", tf.zeros_like(noise.uniform))
        return super().step(outputs | {"epsilon": epsilon}, mask, noise, stream)

    def targets(self, batch: Batch, state: Any) -> Tensors:
        return self.target.unroll(batch.sequence, self.target.burn_in(batch))[0]

    def q_loss(self, batch: Batch, taken: Tensor, best: Tensor, penalty_t: Tensor = 0.0) -> Loss:
        """From each row's Q of the action taken, and its value to bootstrap from.

        `penalty_t` lowers its own step's return, and no earlier one.
        """
        head = self.value_head
        returns_t = self._returns(batch, best) - penalty_t
        target_t, taken_t = head.output(returns_t), taken[:-1]
        error_t, value_t = batch.trained * (target_t - taken_t), head.value(taken_t)
        metrics = {
            "value/mean": value_t * self.model.read.reward_unit,
            "value/explained_variance": explained_variance(taken_t, target_t, batch.trained),
        }
        moments = head.moments(returns_t, value_t, batch)
        return Loss(0.5 * tf.square(error_t), error_t, metrics, value_moments=moments)

    def first_error(self, batch: Batch) -> Tensor | None:
        extras = batch.sequence.extras
        taken, best = extras["q_taken"], extras["q_best"]
        returns_t = self._returns(batch, best) - self.penalty(taken, best)
        return batch.trained * (self.value_head.output(returns_t) - taken[:-1])

    def penalty(self, taken: Tensor, best: Tensor) -> Tensor:
        """`float32[T, batch]`: advantage learning's (Bellemare et al. 2016), from each row's Q."""
        regret = self.value_head.value(best) - self.value_head.value(taken)
        return getattr(self.settings, "widening", 0.0) * regret[:-1]

    def weights_loaded(self) -> None:
        self.move_target(1.0)

    def move_target(self, rate: Tensor) -> None:
        follow(self.target.weights.values(), self.model.weights.values(), rate)

    def trace_decay(self, batch: Batch) -> Tensor:
        """`float32[T, batch]`: how much of each step's return follows the next action."""
        return getattr(self.settings, "trace_decay", 1.0) * pursued_t(batch)

    def _returns(self, batch: Batch, best: Tensor) -> Tensor:
        settings, later = self.settings, self.value_head.value(best[1:])
        discount_t, decay_t = settings.discount * batch.continues, self.trace_decay(batch)
        return n_step_returns(
            later, batch.reward, discount_t, batch.trained, settings.n_steps, decay_t
        )
