"""R2D2 (Kapturowski et al. 2019). With demonstrations in the mix, R2D3 (Paine et al. 2020)."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Agent, Loss
from r2d2.config.agents import R2D2Settings
from r2d2.config.errors import InputError
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Noise, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.losses.q_learning import n_step_error
from r2d2.losses.statistics import explained_variance
from r2d2.networks.distributions import DuelingValues
from r2d2.networks.model import Model


class R2D2(Agent):
    Settings = R2D2Settings

    def __init__(self, config: Config, env: EnvSpec, settings: Any) -> None:
        if env.continuous:
            raise InputError(
                f"{settings.name} needs discrete actions, not a float Box. Use impala."
            )
        super().__init__(config, env, settings)
        self.eval_epsilon = settings.eval_epsilon
        self.target = Model(config, env, self.heads())
        self._copy_to_target()

    def heads(self) -> dict[str, int]:
        return {"value": 1, "advantage": math.prod(self.env.options)}

    def epsilons(self, envs: int) -> np.ndarray:
        largest, spread = float(self.settings.epsilon), float(self.settings.epsilon_spread)
        return largest ** (1 + spread * np.linspace(0, 1, envs))

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        q = self._values(outputs, mask)
        action = q.epsilon_greedy(noise)
        return {"discrete": action}, {"q_taken": q.of(action), "q_best": q.of(q.best())}

    def prepare(self, batch: Batch) -> tuple[Tensor, Tensors]:
        target_outputs, _ = self.target.unroll(batch.sequence, self.target.burn_in(batch))
        return self.model.burn_in(batch), target_outputs

    def loss(self, batch: Batch, prepared: tuple[Tensor, Tensors]) -> Loss:
        steps, (state, target_outputs) = batch.sequence, prepared
        q = self._values(self.model.unroll(steps, state)[0], steps.mask)
        taken = q.of(steps.action["discrete"])
        # Double Q: the online network chooses, and the target network says what that is worth.
        error_t = self._error(batch, taken, self._values(target_outputs, steps.mask).of(q.best()))
        explained = explained_variance(taken[:-1], taken[:-1] + error_t, batch.trained)
        metrics = {"value/mean": taken[:-1], "value/explained_variance": explained}
        return Loss(0.5 * tf.square(error_t), error_t, metrics)

    def first_error(self, batch: Batch) -> Tensor:
        extras = batch.sequence.extras
        return self._error(batch, extras["q_taken"], extras["q_best"])

    def after_update(self, updates: Tensor) -> None:
        tf.cond(updates % self.settings.target_every == 0, self._copy_to_target, lambda: None)

    def variables(self) -> dict[str, Any]:
        return {f"target/{name}": weight for name, weight in self.target.weights.items()}

    def weights_loaded(self) -> None:
        self._copy_to_target()

    def _values(self, outputs: Tensors, mask: Tensor) -> DuelingValues:
        return DuelingValues(self.env, outputs["value"], outputs["advantage"], mask)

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

    def _copy_to_target(self) -> None:
        for name, weight in self.target.weights.items():
            weight.assign(self.model.weights[name].value)
