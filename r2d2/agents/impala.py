"""IMPALA (Espeholt et al. 2018): an actor-critic that corrects for lag with V-trace."""

import tensorflow as tf

from r2d2.agents.agent import Agent, Loss
from r2d2.config.agents import ImpalaSettings
from r2d2.data.batch import Batch, Tensor
from r2d2.losses.returns import vtrace
from r2d2.losses.statistics import explained_variance, standardized
from r2d2.networks.distributions import Distribution


class Impala(Agent):
    Settings = ImpalaSettings

    def heads(self) -> dict[str, int]:
        return super().heads() | {"value": 1}

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        settings, steps = self.settings, batch.sequence
        outputs, _ = self.model.unroll(steps, prepared)
        policy = Distribution(self.env, outputs["policy"], steps.mask)
        value = outputs["value"][..., 0]
        log_prob_t = policy.log_prob(steps.action)[:-1]
        entropy_t = policy.entropy()[:-1]
        log_ratio_t = log_prob_t - steps.extras["log_prob"][:-1]

        target_t, advantage_t = vtrace(
            value,
            batch.reward,
            settings.discount * batch.continues,
            batch.trained,
            log_ratio_t,
            settings.rho_clip,
            settings.c_clip,
            settings.trace_decay,
        )
        error_t = target_t - value[:-1]
        if settings.normalize_advantages:
            advantage_t = standardized(advantage_t, batch.trained)
        policy_loss_t = -advantage_t * log_prob_t
        if self.env.continuous:
            policy_loss_t += settings.bounds_cost * policy.overshoot()[:-1]
        value_loss_t = 0.5 * tf.square(error_t)
        return Loss(
            policy_loss_t + settings.value_cost * value_loss_t - settings.entropy_cost * entropy_t,
            error_t,
            {
                "loss/policy": policy_loss_t,
                "loss/value": value_loss_t,
                "policy/entropy": entropy_t,
                "policy/log_ratio": tf.abs(log_ratio_t),
                "value/mean": value[:-1],
                "value/explained_variance": explained_variance(value[:-1], target_t, batch.trained),
            },
        )
