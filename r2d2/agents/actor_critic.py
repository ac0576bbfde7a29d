"""What the agents with a policy and a value share."""

from typing import Any, NamedTuple

import tensorflow as tf

from r2d2.agents.agent import Agent, Loss
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Steps, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.losses.statistics import explained_variance, standardized
from r2d2.networks import joint
from r2d2.networks.distributions import Distribution
from r2d2.networks.inputs import flatten
from r2d2.networks.value_head import PopArt, TaskPopArt


class Unrolled(NamedTuple):
    outputs: Tensors
    policy: Distribution
    value: Tensor  # float32[T + 1, batch]
    log_prob_t: Tensor  # float32[T, batch], of the action taken.
    log_ratio_t: Tensor  # The same, less the behaviour policy's.


class ActorCritic(Agent):
    value_head: PopArt

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        self._joint = getattr(settings, "joint_actions", False) and len(env.choices) > 1
        super().__init__(config, env, settings)
        if self._joint:
            self._coupling = self.model.attach("coupling", joint.Coupling(env))
        last, tasks = self.model.last_layer("value"), self.model.heads["value"]
        self.value_head = TaskPopArt(last, tasks) if tasks > 1 else PopArt(last)

    def heads(self) -> dict[str, int]:
        heads = super().heads() | {"value": len(self.env.tasks) or 1}
        return heads | ({"joint": joint.FEATURES} if self._joint else {})

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        if (
            self._joint and "joint" in outputs
        ):  # Given these choices, the same noise makes them again.
            gumbel = flatten(noise.gumbel)
            scores = outputs["policy"][:, : gumbel.shape[-1]] + gumbel
            action = joint.InTurn(self.env, outputs, mask, self._coupling).choose(scores)
            outputs = self._given(outputs, mask, action)
        return super().act(outputs, mask, noise)

    def inspect(self, outputs: Tensors, mask: Tensor, action: Tensors, steps: Steps) -> Tensors:
        found = {} if self.env.tasks else {"value": self.value_head.value(outputs["value"])[:, 0]}
        if self._joint and "joint" in outputs:
            outputs = self._given(outputs, mask, action["discrete"])
        if self.env.choices:
            found["probabilities"] = self.policy(outputs, mask).probabilities()
        return found

    def _given(self, outputs: Tensors, mask: Tensor, action: Tensor) -> Tensors:
        """With each choice's logits as they are after the action's earlier choices."""
        changes = joint.InTurn(self.env, outputs, mask, self._coupling).changes(action)
        room = [[0, 0]] * (changes.shape.rank - 1) + [[0, 2 * self.env.continuous]]
        return outputs | {"policy": outputs["policy"] + tf.pad(changes, room)}

    def unroll(self, batch: Batch, state: Tensor) -> Unrolled:
        steps = batch.sequence
        outputs, _ = self.model.unroll(steps, state)
        if self._joint and "joint" in outputs:
            outputs = self._given(outputs, steps.mask, steps.action["discrete"])
        policy = self.policy(outputs, steps.mask)
        log_prob_t = policy.log_prob(steps.action)[:-1]
        log_ratio_t = log_prob_t - steps.extras["log_prob"][:-1]
        value = self.value_head.values(outputs["value"], batch)
        return Unrolled(outputs, policy, value, log_prob_t, log_ratio_t)

    def normalized(self, advantage_t: Tensor, batch: Batch) -> Tensor:
        settings = self.settings
        if not settings.normalize_advantages:
            return advantage_t / self.value_head.deviation_t(batch)
        if isinstance(self.value_head, TaskPopArt):
            return self.value_head.standardized(advantage_t, batch, settings.least_advantage)
        return standardized(advantage_t, batch.trained, settings.least_advantage)

    def combined(
        self, batch: Batch, now: Unrolled, policy_t: Tensor, value_t: Tensor, target_t: Tensor
    ) -> Loss:
        """From the policy's loss, the value's loss and the value's target."""
        settings, entropy_t, predicted_t = self.settings, now.policy.entropy()[:-1], now.value[:-1]
        moments = self.value_head.moments(target_t, predicted_t, batch)
        value_t /= tf.square(self.value_head.deviation_t(batch))
        if self.env.continuous:
            policy_t += settings.bounds_cost * now.policy.overshoot()[:-1]
        bonus_t = entropy_t
        if self.env.continuous:
            bonus_t = now.policy.entropy(settings.gaussian_entropy)[:-1]
        return Loss(
            policy_t + settings.value_cost * value_t - settings.entropy_cost * bonus_t,
            target_t - predicted_t,
            {
                "loss/policy": policy_t,
                "loss/value": value_t,
                "policy/entropy": entropy_t,
                "policy/log_ratio": tf.abs(now.log_ratio_t),
                "value/mean": predicted_t * self.model.read.reward_unit,
                "value/explained_variance": explained_variance(
                    predicted_t, target_t, batch.trained
                ),
            },
            now.log_ratio_t,
            moments if settings.normalize_values else None,
        )
