"""IMPALA (Espeholt et al. 2018): an actor-critic that corrects for lag with V-trace."""

from typing import ClassVar

import tensorflow as tf

from r2d2.agents.actor_critic import ActorCritic, Unrolled
from r2d2.agents.agent import Loss
from r2d2.config.on_policy import ImpalaSettings, VTraceSettings
from r2d2.data.batch import Batch, Tensor
from r2d2.losses.clipping import clipped_policy_loss, within_trust_region
from r2d2.losses.returns import VTrace, vtrace

_LEAST_RATIO = 1e-30


class Impala(ActorCritic):
    Settings: ClassVar[type[VTraceSettings]] = ImpalaSettings

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        return self.actor_critic_loss(batch, self.unroll(batch, prepared))

    def actor_critic_loss(self, batch: Batch, now: Unrolled) -> Loss:
        target_t, advantage_t = self.vtrace(batch, now)
        clip = getattr(self.settings, "clip", None)
        if clip is not None and getattr(self.settings, "whole_ratio", True):
            # The clipped loss brings its own ratio, so V-trace's is taken out of the advantage.
            ratio_t = tf.stop_gradient(tf.exp(now.log_ratio_t))
            advantage_t /= tf.clip_by_value(ratio_t, _LEAST_RATIO, self.settings.rho_clip)
            advantage_t = self.normalized(advantage_t, batch)
            policy_loss_t = clipped_policy_loss(now.log_ratio_t, advantage_t, clip)
        else:
            advantage_t = self.normalized(advantage_t, batch)
            if clip is not None:
                advantage_t *= within_trust_region(now.log_ratio_t, advantage_t, clip)
            policy_loss_t = -advantage_t * now.log_prob_t
        value_loss_t = 0.5 * tf.square(target_t - now.value[:-1])
        return self.combined(batch, now, policy_loss_t, value_loss_t, target_t)

    def vtrace(self, batch: Batch, now: Unrolled) -> VTrace:
        settings = self.settings
        return vtrace(
            now.value,
            batch.reward,
            settings.discount * batch.continues,
            batch.trained,
            now.log_ratio_t,
            settings.rho_clip,
            settings.c_clip,
            settings.trace_decay,
        )
