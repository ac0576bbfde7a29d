"""An agent: an n-step advantage actor-critic.

r2d2 train examples/corridor.yaml agent.name=examples/actor_critic.py:ActorCritic
"""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

import r2d2


@dataclass(frozen=True)
class ActorCriticSettings(r2d2.AgentSettings):
    """These become the config's `agent.*` keys. A Scalar can follow a schedule."""

    discount: r2d2.Scalar = r2d2.setting(0.99, "The discount.", least=0, most=1)
    entropy_cost: r2d2.Scalar = r2d2.setting(0.01, "Weight of the entropy bonus.", least=0)
    n_steps: int = r2d2.setting(5, "Rewards in a return before it bootstraps.", least=1)


class ActorCritic(r2d2.Agent):
    """It inherits `act`, which samples from the head named `policy`."""

    Settings = ActorCriticSettings

    def heads(self) -> dict[str, int]:
        return {"policy": r2d2.Distribution.size(self.env), "value": 1}

    def loss(self, batch: r2d2.Batch, prepared: Any) -> r2d2.Loss:
        settings, steps = self.settings, batch.sequence
        outputs, _ = self.model.unroll(steps, prepared)  # `prepared` is the state after burn-in.
        policy = r2d2.Distribution(self.env, outputs["policy"], steps.mask)
        value = outputs["value"][..., 0]  # [T + 1, batch]; the last row only bootstraps.

        discount = settings.discount * batch.continues
        target = r2d2.n_step_returns(
            value[1:], batch.reward, discount, batch.trained, settings.n_steps
        )
        advantage = target - value[:-1]
        entropy = policy.entropy()[:-1]
        per_step = (
            -tf.stop_gradient(advantage) * policy.log_prob(steps.action)[:-1]
            + 0.25 * tf.square(advantage)
            - settings.entropy_cost * entropy
        )
        return r2d2.Loss(per_step, advantage, {"policy/entropy": entropy})
