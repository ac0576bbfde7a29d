"""Behaviour cloning: makes the demonstrated actions likely."""

from r2d2.agents.agent import Agent, Loss
from r2d2.config.off_policy import CloningSettings
from r2d2.data.batch import Batch, Tensor


class Cloning(Agent):
    Settings = CloningSettings

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        steps = batch.sequence
        outputs, _ = self.model.unroll(steps, prepared)
        policy = self.policy(outputs, steps.mask)
        surprise_t = -policy.log_prob(steps.action)[:-1]
        entropy_t = policy.entropy()[:-1]
        loss_t = surprise_t - self.settings.entropy_cost * entropy_t
        return Loss(loss_t, surprise_t, {"policy/entropy": entropy_t})
