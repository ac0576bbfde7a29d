"""CASA: one dueling head gives the policy, V and Q."""

from typing import Any

import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.agents.impala import Impala
from r2d2.config.on_policy import CasaSettings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.errors import InputError
from r2d2.losses.returns import retrace
from r2d2.networks.distributions import Distribution


class Casa(Impala):
    Settings = CasaSettings

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        if env.continuous:
            raise InputError("casa needs discrete actions, not a float Box. Set agent.name=ppo.")
        super().__init__(config, env, settings)

    def heads(self) -> dict[str, int]:
        return {"value": len(self.env.tasks) or 1, "advantage": Distribution.size(self.env)}

    def policy(self, outputs: Tensors, mask: Tensor) -> Distribution:
        return Distribution(self.env, outputs["advantage"] / self.settings.temperature, mask)

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        settings, now = self.settings, self.unroll(batch, prepared)
        centred = now.policy.centred(now.outputs["advantage"], batch.sequence.action["discrete"])
        q_t = (tf.stop_gradient(now.value) + centred)[:-1]
        ratio_t = tf.stop_gradient(tf.exp(now.log_ratio_t))
        q_target_t = retrace(
            q_t,
            now.value[1:],  # The mean of Q under the policy.
            batch.reward,
            settings.discount * batch.continues,
            batch.trained,
            settings.trace_decay * tf.minimum(ratio_t, settings.c_clip),
        )
        loss = self.actor_critic_loss(batch, now)
        q_loss_t = loss.metrics["loss/q"] = 0.5 * tf.square(q_target_t - q_t)
        return loss._replace(per_step=loss.per_step + settings.q_cost * q_loss_t)
