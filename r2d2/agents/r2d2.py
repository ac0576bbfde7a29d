"""R2D2 (Kapturowski et al. 2019). With demonstrations in the mix, R2D3 (Paine et al. 2020)."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.agents.q_learner import QLearner
from r2d2.config.agents import R2D2Settings
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Noise, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.networks.distributions import DuelingValues
from r2d2.system.errors import InputError


class R2D2(QLearner):
    Settings = R2D2Settings

    def __init__(self, config: Config, env: EnvSpec, settings: Any) -> None:
        if env.continuous:
            raise InputError(
                f"{settings.name} needs discrete actions, not a float Box. Set agent.name=ppo or, "
                "to "
                "learn from demonstrations, agent.name=bc."
            )
        super().__init__(config, env, settings)
        self.eval_epsilon = settings.eval_epsilon

    def heads(self) -> dict[str, int]:
        return {"value": 1, "advantage": math.prod(self.env.options)}

    def epsilons(self, envs: int) -> np.ndarray:
        largest, spread = float(self.settings.epsilon), float(self.settings.epsilon_spread)
        return largest ** (1 + spread * np.linspace(0, 1, envs))

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        q = self._values(outputs, mask)
        action = q.epsilon_greedy(noise)
        return {"discrete": action}, {"q_taken": q.of(action), "q_best": q.of(q.best())}

    def loss(self, batch: Batch, prepared: tuple[Tensor, Tensors]) -> Loss:
        steps, (state, target_outputs) = batch.sequence, prepared
        q = self._values(self.model.unroll(steps, state)[0], steps.mask)
        taken = q.of(steps.action["discrete"])
        # Double Q: the online network chooses, and the target network says what that is worth.
        return self.q_loss(batch, taken, self._values(target_outputs, steps.mask).of(q.best()))

    def after_update(self, updates: Tensor) -> None:
        # A branch would make a GPU report its condition to the host.
        due, online = updates % self.settings.target_every == 0, self.model.weights
        for name, weight in self.target.weights.items():
            weight.assign(tf.where(due, online[name].value, weight.value))

    def _values(self, outputs: Tensors, mask: Tensor) -> DuelingValues:
        return DuelingValues(self.env, outputs["value"], outputs["advantage"], mask)
