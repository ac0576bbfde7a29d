"""R2D2 (Kapturowski et al. 2019). With demonstrations in the mix, R2D3 (Paine et al. 2020)."""

import math
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.agents.q_learner import QLearner
from r2d2.config.off_policy import R2D2Settings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Steps, Tensor, Tensors
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.errors import InputError
from r2d2.networks import joint
from r2d2.networks.distributions import DuelingValues
from r2d2.networks.network import Network


class R2D2(QLearner):
    Settings = R2D2Settings

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        if env.continuous:
            raise InputError(
                f"{settings.name} needs discrete actions, not a float Box. Set agent.name=ppo or, "
                "to learn from demonstrations, agent.name=bc."
            )
        self._joint = settings.joint_actions and len(env.choices) > 1
        super().__init__(config, env, settings)
        self._phase = tf.Variable(0.5, trainable=False)

    def heads(self) -> dict[str, int]:
        heads = {"value": 1, "advantage": math.prod(self.env.options)}
        return heads | ({"joint": joint.FEATURES} if self._joint else {})

    def finish(self, network: Network) -> list[Any]:
        layers = [network.attach("coupling", joint.Coupling(self.env)).last] if self._joint else []
        scaled = self.settings.normalize_values and not self.settings.rescale_values
        return [*layers, *network.last_layers("advantage")] if scaled else []

    def context(self, envs: int) -> Arrays:
        """Each environment sweeps its part of the range, so any number of them cover it alike."""
        largest, spread = float(self.settings.epsilon), float(self.settings.epsilon_spread)
        places = np.linspace(0, 1, envs)
        if self.settings.epsilon_period:
            places = (np.arange(envs) + float(self._phase)) / envs
        return {"epsilon": largest ** (1 + spread * places)}

    def eval_context(self) -> dict[str, Any]:
        return {"epsilon": self.settings.eval_epsilon}

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        q = self._values(self.model, outputs, mask)
        action = q.epsilon_greedy(noise, outputs["epsilon"])
        return {"discrete": action}, {"q_taken": q.of(action), "q_best": q.of(q.best())}

    def inspect(self, outputs: Tensors, mask: Tensor, action: Tensors, steps: Steps) -> Tensors:
        q = self._values(self.model, outputs, mask)
        found = {"value": q.of(q.best())}
        if len(self.env.choices) == 1:
            found["q_values"] = q.of_each()
        # A head with units for several policies has the exploiter's first.
        return {name: self.value_head.value(x[..., None])[..., 0] for name, x in found.items()}

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        steps = batch.sequence
        q = self._values(self.model, self.model.unroll(steps, prepared)[0], steps.mask)
        later = self._values(self.target, batch.targets, steps.mask)
        action, penalty_t = steps.action["discrete"], 0.0
        if tf.is_tensor(self.settings.widening) or self.settings.widening:
            penalty_t = self.penalty(later.of(action), later.of(later.best()))
        # Double Q: the online network chooses, and the target network says what that is worth.
        return self.q_loss(batch, q.of(action), later.of(q.best()), penalty_t)

    def after_update(self, updates: Tensor) -> None:
        self.move_target(tf.cast(updates % self.settings.target_every == 0, tf.float32))
        if period := self.settings.epsilon_period:
            self._phase.assign((tf.cast(updates % period, tf.float32) + 0.5) / period)

    def variables(self) -> dict[str, Any]:
        return {"phase": self._phase} if self.settings.epsilon_period else {}

    def _values(self, network: Network, outputs: Tensors, mask: Tensor) -> Any:
        if self._joint:
            return joint.JointValues(self.env, outputs, mask, network.parts["coupling"])
        return DuelingValues(self.env, outputs["value"], outputs["advantage"], mask)
