"""R2D2 (Kapturowski et al. 2019). With demonstrations in the mix, R2D3 (Paine et al. 2020)."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.agents.q_learner import QLearner
from r2d2.config.agents import R2D2Settings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Tensor, Tensors
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.networks.distributions import DuelingValues
from r2d2.system.errors import InputError


class R2D2(QLearner):
    Settings = R2D2Settings

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        if env.continuous:
            raise InputError(
                f"{settings.name} needs discrete actions, not a float Box. Set agent.name=ppo or, "
                "to learn from demonstrations, agent.name=bc."
            )
        super().__init__(config, env, settings)

    def heads(self) -> dict[str, int]:
        return {"value": 1, "advantage": math.prod(self.env.options)}

    def context(self, envs: int) -> Arrays:
        largest, spread = float(self.settings.epsilon), float(self.settings.epsilon_spread)
        return {"epsilon": largest ** (1 + spread * np.linspace(0, 1, envs))}

    def eval_context(self) -> dict[str, Any]:
        return {"epsilon": self.settings.eval_epsilon}

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        q = self._values(outputs, mask)
        action = q.epsilon_greedy(noise, outputs["epsilon"])
        return {"discrete": action}, {"q_taken": q.of(action), "q_best": q.of(q.best())}

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        steps = batch.sequence
        q = self._values(self.model.unroll(steps, prepared)[0], steps.mask)
        taken = q.of(steps.action["discrete"])
        # Double Q: the online network chooses, and the target network says what that is worth.
        return self.q_loss(batch, taken, self._values(batch.targets, steps.mask).of(q.best()))

    def after_update(self, updates: Tensor) -> None:
        self.move_target(tf.cast(updates % self.settings.target_every == 0, tf.float32))

    def _values(self, outputs: Tensors, mask: Tensor) -> DuelingValues:
        return DuelingValues(self.env, outputs["value"], outputs["advantage"], mask)
