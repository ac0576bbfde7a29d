"""NAF (Gu et al. 2016): Q-learning for continuous actions, with a quadratic advantage."""

from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.agents.q_learner import QLearner
from r2d2.config.agents import NAFSettings
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Noise, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.networks.distributions import QuadraticValues
from r2d2.networks.inputs import continuous_bounds
from r2d2.system.errors import InputError


class NAF(QLearner):
    Settings = NAFSettings

    def __init__(self, config: Config, env: EnvSpec, settings: Any) -> None:
        if env.choices:
            raise InputError("naf needs actions that are all Boxes. Set agent.name=ppo.")
        super().__init__(config, env, settings)
        self.noise_memory = 1 - settings.noise_decay  # An Ornstein-Uhlenbeck process.

    def heads(self) -> dict[str, int]:
        size = self.env.continuous
        return {"value": 1, "best": size, "curvature": size * (size + 1) // 2}

    def epsilons(self, envs: int) -> np.ndarray:
        return np.full(envs, float(self.settings.noise))

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        q, (low, high) = QuadraticValues(self.env, **outputs), continuous_bounds(self.env)
        action = tf.minimum(tf.maximum(q.best + noise.epsilon[:, None] * noise.normal, low), high)
        return {"continuous": action}, {"q_taken": q.of(action), "q_best": q.value}

    def loss(self, batch: Batch, prepared: tuple[Tensor, Tensors]) -> Loss:
        steps, (state, target_outputs) = batch.sequence, prepared
        q = QuadraticValues(self.env, **self.model.unroll(steps, state)[0])
        return self.q_loss(batch, q.of(steps.action["continuous"]), target_outputs["value"][..., 0])

    def after_update(self, updates: Tensor) -> None:
        for name, weight in self.target.weights.items():
            weight.assign_add(
                self.settings.polyak * (self.model.weights[name].value - weight.value)
            )
