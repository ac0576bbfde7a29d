"""IMPALA (Espeholt et al. 2018): an actor-critic that corrects for lag with V-trace."""

from typing import ClassVar

import tensorflow as tf

from r2d2.agents.actor_critic import ActorCritic, Unrolled
from r2d2.agents.agent import Loss
from r2d2.config.on_policy import ImpalaSettings, VTraceSettings
from r2d2.data.batch import Batch, Tensor
from r2d2.losses.clipping import within_trust_region
from r2d2.losses.returns import VTrace, vtrace


class Impala(ActorCritic):
    Settings: ClassVar[type[VTraceSettings]] = ImpalaSettings

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        now = self.unroll(batch, prepared)
        target_t, advantage_t = self.vtrace(batch, now)
        advantage_t = self.normalized(advantage_t, batch)
        if (clip := getattr(self.settings, "clip", None)) is not None:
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
