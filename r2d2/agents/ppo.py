"""Recurrent PPO (Schulman et al. 2017). The learner makes the epochs and minibatches."""

import tensorflow as tf

from r2d2.agents.actor_critic import ActorCritic
from r2d2.agents.agent import Loss
from r2d2.config.on_policy import PPOSettings
from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.losses.clipping import clipped_policy_loss, clipped_value_loss
from r2d2.losses.returns import gae


class PPO(ActorCritic):
    Settings = PPOSettings

    def targets(self, batch: Batch, state: Tensor) -> Tensors:
        """Values come from the learner's weights, which may be newer than the actor's."""
        value, settings = self.unroll(batch, state).value, self.settings
        discount_t = settings.discount * batch.continues
        found = gae(value, batch.reward, discount_t, batch.trained, settings.trace_decay)
        return found._asdict() | {"value": value[:-1]}

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        old, settings = batch.targets, self.settings
        now, advantage_t = self.unroll(batch, prepared), self.normalized(old["advantage"], batch)
        loss = self.combined(
            batch,
            now,
            clipped_policy_loss(now.log_ratio_t, advantage_t, settings.clip),
            clipped_value_loss(now.value[:-1], old["value"], old["target"], settings.value_clip),
            old["target"],
        )
        clipped_t = tf.abs(tf.exp(now.log_ratio_t) - 1) > settings.clip
        loss.metrics["policy/clipped"] = tf.cast(clipped_t, tf.float32)
        return loss
