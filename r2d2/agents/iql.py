"""Implicit Q-learning (Kostrikov et al. 2021). It asks its critics only about logged actions."""

import math
from typing import Any

import tensorflow as tf

from r2d2.agents.agent import Loss
from r2d2.agents.twin_critics import TwinCritics, values
from r2d2.config.off_policy import IQLSettings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Steps, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.losses.statistics import explained_variance, masked_mean
from r2d2.networks.predictors import actions_taken
from r2d2.networks.value_head import PopArt

_FEATURES = 32
_MOST_WEIGHT = 1000.0  # The paper has 100, which cannot outweigh an action that is logged 99 to 1.


class IQL(TwinCritics):
    Settings = IQLSettings
    # The policy's gradient has heavy tails. As noise in Q, it would lift every expectile.
    detached_heads = ("policy",)

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        super().__init__(config, env, settings)
        self.baseline = self.add_network("baseline", self.critic(0))
        scaled = [*self.critics, *self.target_critics, self.baseline]
        self.value_head = PopArt(*(x.layers[-1] for x in scaled))
        self.weights_loaded()

    def heads(self) -> dict[str, int]:
        return super().heads() | {"value": _FEATURES}

    def seen(self, features: Tensor, steps: Steps) -> Tensor:
        """Learned features move as they train, which is noise where the vectors say it all."""
        read = self.model.read
        plain = not (self.model.state_size or read.images or self.env.sequences())
        return super().seen(features[..., :0] if plain else features, steps)

    def inspect(self, outputs: Tensors, mask: Tensor, action: Tensors, steps: Steps) -> Tensors:
        (value,) = values([self.baseline], self.seen(outputs["value"][None], steps))
        found = super().inspect(outputs, mask, action, steps)
        return found | {"value": self.value_head.value(value)[0]}

    def action_size(self) -> int:
        picked = [x.shape[-1] for x in self._scored_items(self.model.example())]
        return sum(picked) + (0 if self.env.picked else super().action_size())

    def _scored_items(self, steps: Steps) -> list[Tensor]:
        inputs = self.model.read(steps)
        return [inputs[flags.items_name] for flags in self.env.observations if flags.scored]

    def _taken(self, steps: Steps) -> Tensor:
        """What the critics know of each action: its number, and any item that it picks."""
        taken = actions_taken(self.env, steps)
        parts = [] if self.env.picked else [taken]
        for items in self._scored_items(steps):
            items = tf.reshape(items, [taken.shape[0] + 1, -1, *items.shape[1:]])[:-1]
            both = min(taken.shape[2], items.shape[2])
            parts.append(tf.reduce_sum(taken[..., :both, None] * items[:, :, :both], 2))
        return tf.concat(parts, -1)

    def targets(self, batch: Batch, state: Tensor) -> Tensors:
        steps = batch.sequence
        seen = self.seen(self.target.unroll(steps, state)[0]["value"], steps)[:-1]
        return {"q": tf.minimum(*values(self.target_critics, seen, self._taken(steps)))}

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        steps, settings, head = batch.sequence, self.settings, self.value_head
        outputs, _ = self.model.unroll(steps, prepared)
        seen = self.seen(outputs["value"], steps)

        # V is an upper expectile of Q over the logged actions: near the best that they offer.
        (value,) = values([self.baseline], seen)
        advantage_t = batch.targets["q"] - value[:-1]
        side_t = tf.where(advantage_t > 0, settings.expectile, 1 - settings.expectile)
        baseline_t = side_t * tf.square(advantage_t)

        later_t = tf.stop_gradient(head.value(value[1:]))
        returns_t = batch.reward + settings.discount * batch.continues * later_t
        target_t = head.output(returns_t)
        taken = values(self.critics, seen[:-1], self._taken(steps))
        critics_t = 0.5 * tf.add_n([tf.square(target_t - q_t) for q_t in taken])

        # The policy clones each action by the weight of its advantage, which has no units here.
        centred_t = advantage_t - masked_mean(advantage_t, batch.trained)
        size = masked_mean(tf.abs(centred_t), batch.trained) + 1e-8
        log_weight_t = tf.minimum(settings.sharpness * centred_t / size, math.log(_MOST_WEIGHT))
        weight_t = tf.exp(log_weight_t) / masked_mean(tf.exp(log_weight_t), batch.trained)
        policy = self.policy(outputs, steps.mask)
        policy_t = -tf.stop_gradient(weight_t) * policy.log_prob(steps.action)[:-1]

        metrics = {
            "loss/policy": policy_t,
            "loss/value": critics_t,
            "policy/entropy": policy.entropy()[:-1],
            "value/mean": head.value(value[:-1]) * self.model.read.reward_unit,
            "value/explained_variance": explained_variance(taken[0], target_t, batch.trained),
        }
        moments = head.moments(returns_t, head.value(taken[0]), batch)
        per_step = baseline_t + critics_t + policy_t
        return Loss(per_step, target_t - taken[0], metrics, value_moments=moments)
