"""NAF (Gu et al. 2016): Q-learning for continuous actions, with a quadratic advantage."""

from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.agents.q_learner import QLearner
from r2d2.config.off_policy import NAFSettings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Steps, Stream, Tensor, Tensors
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.errors import InputError
from r2d2.networks.distributions import QuadraticValues
from r2d2.networks.inputs import continuous_bounds


class NAF(QLearner):
    Settings = NAFSettings

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        if env.choices:
            raise InputError("naf needs actions that are all Boxes. Set agent.name=ppo.")
        super().__init__(config, env, settings)

    def heads(self) -> dict[str, int]:
        size = self.env.continuous
        return {"value": 1, "best": size, "curvature": size * (size + 1) // 2}

    def context(self, envs: int) -> Arrays:
        return {"epsilon": np.full(envs, float(self.settings.noise))}

    def acting_state(self) -> dict[str, int]:
        return {"noise": self.env.continuous} if self.settings.noise_decay != 1 else {}

    def step(
        self, outputs: Tensors, mask: Tensor, noise: Noise, stream: Stream
    ) -> tuple[Tensors, Tensors, Tensors]:
        """The noise is an Ornstein-Uhlenbeck process, whose variance stays 1."""
        if "noise" in stream.state:
            kept = (1 - self.settings.noise_decay) * (1 - tf.cast(stream.first, tf.float32))[
                :, None
            ]
            normal = kept * stream.state["noise"] + tf.sqrt(1 - kept * kept) * noise.normal
            noise = noise._replace(normal=normal)
            stream = stream._replace(state=stream.state | {"noise": normal})
        return super().step(outputs, mask, noise, stream)

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        q, (low, high) = self._values(outputs), continuous_bounds(self.env)
        noisy = q.best + outputs["epsilon"][:, None] * noise.normal
        action = tf.minimum(tf.maximum(noisy, low), high)
        return {"continuous": action}, {"q_taken": q.of(action), "q_best": q.value}

    def inspect(self, outputs: Tensors, mask: Tensor, action: Tensors, steps: Steps) -> Tensors:
        return {"value": self.value_head.value(outputs["value"])[:, 0]}

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        steps = batch.sequence
        q = self._values(self.model.unroll(steps, prepared)[0])
        return self.q_loss(batch, q.of(steps.action["continuous"]), batch.targets["value"][..., 0])

    def after_update(self, updates: Tensor) -> None:
        self.move_target(self.settings.polyak)

    def _values(self, outputs: Tensors) -> QuadraticValues:
        return QuadraticValues(self.env, outputs["value"], outputs["best"], outputs["curvature"])
