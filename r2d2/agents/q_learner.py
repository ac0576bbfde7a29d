"""What the agents that learn Q from a target network share."""

from typing import Any

import tensorflow as tf

from r2d2.agents.agent import Agent, Loss
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Stream, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.losses.returns import n_step_returns
from r2d2.losses.statistics import explained_variance
from r2d2.networks.targets import follow
from r2d2.networks.value_head import Rescaled, ValueHead


class QLearner(Agent):
    """`act` must record the extras `q_taken` and `q_best`. It gets ε among its outputs."""

    scheduled_context = ("epsilon",)

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        super().__init__(config, env, settings)
        self.target = self.add_network("target", self.make_network(self.heads()), trained=False)
        self.value_head = Rescaled() if settings.rescale_values else ValueHead()
        self.move_target(1.0)

    def step(
        self, outputs: Tensors, mask: Tensor, noise: Noise, stream: Stream
    ) -> tuple[Tensors, Tensors, Tensors]:
        epsilon = stream.context.get("epsilon", tf.zeros_like(noise.uniform))
        return super().step(outputs | {"epsilon": epsilon}, mask, noise, stream)

    def targets(self, batch: Batch, state: Any) -> Tensors:
        return self.target.unroll(batch.sequence, self.target.burn_in(batch))[0]

    def q_loss(self, batch: Batch, taken: Tensor, best: Tensor) -> Loss:
        """From each row's Q of the action taken, and its value to bootstrap from."""
        error_t, taken_t = self._error(batch, taken, best), taken[:-1]
        explained = explained_variance(taken_t, taken_t + error_t, batch.trained)
        metrics = {"value/mean": taken_t, "value/explained_variance": explained}
        return Loss(0.5 * tf.square(error_t), error_t, metrics)

    def first_error(self, batch: Batch) -> Tensor:
        extras = batch.sequence.extras
        return self._error(batch, extras["q_taken"], extras["q_best"])

    def weights_loaded(self) -> None:
        self.move_target(1.0)

    def move_target(self, rate: Tensor) -> None:
        follow(self.target.weights.values(), self.model.weights.values(), rate)

    def _error(self, batch: Batch, taken: Tensor, best: Tensor) -> Tensor:
        """That of Kapturowski et al. 2019: the n-step return, in the head's units, less Q."""
        head, settings = self.value_head, self.settings
        discount_t, later = settings.discount * batch.continues, head.value(best[1:])
        returns_t = n_step_returns(later, batch.reward, discount_t, batch.trained, settings.n_steps)
        return batch.trained * (head.output(returns_t) - taken[:-1])
