"""What the agents that learn Q from a target network share."""

from typing import Any

import tensorflow as tf

from r2d2.agents.agent import Agent, Loss
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.losses.q_learning import n_step_error
from r2d2.losses.statistics import explained_variance


class QLearner(Agent):
    """`act` must record the extras `q_taken` and `q_best`."""

    def __init__(self, config: Config, env: EnvSpec, settings: Any) -> None:
        super().__init__(config, env, settings)
        self.target = self.add_network("target", self.make_network(self.heads()), trained=False)
        self.copy_to_target()

    def prepare(self, batch: Batch) -> tuple[Tensor, Tensors]:
        target_outputs, _ = self.target.unroll(batch.sequence, self.target.burn_in(batch))
        return self.model.burn_in(batch), target_outputs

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
        self.copy_to_target()

    def copy_to_target(self) -> None:
        for name, weight in self.target.weights.items():
            weight.assign(self.model.weights[name].value)

    def _error(self, batch: Batch, taken: Tensor, best: Tensor) -> Tensor:
        settings = self.settings
        return n_step_error(
            taken[:-1],
            best[1:],
            batch.reward,
            settings.discount * batch.continues,
            batch.trained,
            settings.n_steps,
            settings.rescale_values,
        )
