"""An agent with two networks and two optimizers: a policy, and a critic with its own memory.

r2d2 train examples/corridor.yaml agent.name=examples/two_networks.py:SeparateCritic
"""

from dataclasses import dataclass
from typing import Any, ClassVar

import tensorflow as tf

import r2d2


@dataclass(frozen=True)
class SeparateCriticSettings(r2d2.AgentSettings):
    # No actor runs the critic, so its memory is made anew from the burn-in.
    defaults: ClassVar[dict[str, Any]] = {"sequence.burn_in": 8}
    needs_behaviour: ClassVar[bool] = True

    discount: r2d2.Scalar = r2d2.setting(0.99, "The discount.", least=0, most=1)
    entropy_cost: r2d2.Scalar = r2d2.setting(0.01, "Weight of the entropy bonus.", least=0)
    critic_rate: r2d2.Scalar = r2d2.setting(3e-3, "The critic's learning rate.", least=0)


class SeparateCritic(r2d2.Agent):
    """`self.model` has the default head, a policy, and is all that the actors get."""

    Settings = SeparateCriticSettings

    def __init__(self, config: Any, env: Any, settings: Any) -> None:
        super().__init__(config, env, settings)
        self.critic = self.add_network("critic", self.make_network({"value": 1}, critic=True))

    def weight_groups(self) -> dict[str, r2d2.WeightGroup]:
        """The policy is in no group, so it follows `optimizer.*`."""
        changes = {"learning_rate": self.settings.critic_rate, "clip_norm": None}
        return {"critic": r2d2.WeightGroup(self.critic.trainable, changes)}

    def prepare(self, batch: r2d2.Batch) -> Any:
        blank = batch._replace(state=self.critic.initial_state(tf.shape(batch.state)[0]))
        return {"policy": self.model.burn_in(batch), "critic": self.critic.burn_in(blank)}

    def loss(self, batch: r2d2.Batch, prepared: Any) -> r2d2.Loss:
        settings, steps = self.settings, batch.sequence
        policy = self.policy(self.model.unroll(steps, prepared["policy"])[0], steps.mask)
        value = self.critic.unroll(steps, prepared["critic"])[0]["value"][..., 0]

        log_prob = policy.log_prob(steps.action)[:-1]
        log_ratio = log_prob - steps.extras["log_prob"][:-1]
        discount = settings.discount * batch.continues
        # Neither result carries a gradient, so each loss below reaches only its own network.
        target, advantage = r2d2.vtrace(value, batch.reward, discount, batch.trained, log_ratio)
        entropy, error = policy.entropy()[:-1], target - value[:-1]
        policy_loss = -advantage * log_prob - settings.entropy_cost * entropy
        value_loss = 0.5 * tf.square(error)
        metrics = {"loss/policy": policy_loss, "loss/value": value_loss, "policy/entropy": entropy}
        return r2d2.Loss(policy_loss + value_loss, error, metrics, log_ratio)
