"""Soft actor-critic (Haarnoja et al. 2018), with one memory, which the critics train."""

import math
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2 import seeds
from r2d2.agents.agent import Loss, WeightGroup
from r2d2.agents.twin_critics import TwinCritics, values
from r2d2.config.off_policy import SACSettings
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Noise, Steps, Stream, Tensor, Tensors, pursued_t
from r2d2.data.codec import continuous_bounds
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.errors import InputError
from r2d2.losses.returns import n_step_returns
from r2d2.losses.statistics import explained_variance
from r2d2.networks.value_head import PopArt


class SAC(TwinCritics):
    Settings = SACSettings
    scheduled_context = ("epsilon",)

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        if env.choices:
            raise InputError("sac needs actions that are all Boxes. Set agent.name=ppo.")
        self._bounds = continuous_bounds(env)
        self.direct_inputs = settings.direct_inputs
        self.detached_heads = ("policy",) * settings.direct_inputs
        super().__init__(config, env, settings)
        if settings.normalize_values:
            self.value_head = PopArt(*(x.layers[-1] for x in self.critics + self.target_critics))
        self.log_temperature = keras.Variable(math.log(settings.temperature))
        self.add_network("temperature", self.log_temperature)
        self._seed = tf.Variable(seeds.derive(config.seed, "sac"), dtype=tf.int64)
        self._draws = tf.Variable(0, dtype=tf.int64)
        self.weights_loaded()

    def heads(self) -> dict[str, int]:
        return {"policy": 2 * self.env.continuous, "value": 32 if self.direct_inputs else 64}

    def weight_groups(self) -> dict[str, WeightGroup]:
        return {"temperature": WeightGroup([self.log_temperature])}

    def variables(self) -> dict[str, Any]:
        return {"draws": self._draws}

    def context(self, envs: int) -> Arrays:
        return {"epsilon": np.full(envs, float(self.settings.epsilon))}

    def step(
        self, outputs: Tensors, mask: Tensor, noise: Noise, stream: Stream
    ) -> tuple[Tensors, Tensors, Tensors]:
        """Outputs of zero are the untrained policy's, whose actions are spread widely."""
        explores = noise.uniform < stream.context.get("epsilon", 0.0)
        policy = tf.where(explores[:, None], 0.0, outputs["policy"])
        return super().step(outputs | {"policy": policy}, mask, noise, stream)

    def act(self, outputs: Tensors, mask: Tensor, noise: Noise) -> tuple[Tensors, Tensors]:
        return {"continuous": squashed_sample(outputs["policy"], noise.normal, self._bounds)[0]}, {}

    def inspect(self, outputs: Tensors, mask: Tensor, action: Tensors, steps: Steps) -> Tensors:
        seen = self.seen(outputs["value"][None], steps)
        q = tf.minimum(*values(self.critics, seen, action["continuous"][None]))
        return {"value": self.value_head.value(q)[0]}

    def targets(self, batch: Batch, state: Tensor) -> Tensors:
        features = self.target.unroll(batch.sequence, state)[0]["value"]
        shape = tf.shape(batch.sequence.action["continuous"])
        normal = tf.random.stateless_normal(shape, [self._seed + 0, self._draws + 0])
        return {"features": self.seen(features, batch.sequence), "normal": normal}

    def loss(self, batch: Batch, prepared: Tensor) -> Loss:
        fixed, settings, steps = batch.targets, self.settings, batch.sequence
        outputs, _ = self.model.unroll(steps, prepared)
        action, log_prob = squashed_sample(outputs["policy"], fixed["normal"], self._bounds)
        temperature = tf.stop_gradient(tf.exp(self.log_temperature.value))

        head, seen = self.value_head, self.seen(outputs["value"], steps)

        # The entropy of the next step counts as a part of this one's reward.
        free = int((self._bounds[1] > self._bounds[0]).sum())
        excess = -log_prob - settings.target_entropy * free
        entropy = excess if settings.excess_entropy else -log_prob
        discount_t = settings.discount * batch.continues
        reward_t = batch.reward + discount_t * temperature * entropy[1:]
        later = head.value(tf.minimum(*values(self.target_critics, fixed["features"], action))[1:])
        steps_on = settings.n_steps, settings.trace_decay * pursued_t(batch)
        returns_t = n_step_returns(later, reward_t, discount_t, batch.trained, *steps_on)
        target_t = head.output(returns_t)
        taken = values(self.critics, seen[:-1], steps.action["continuous"][:-1])
        value_t = 0.5 * tf.add_n([tf.square(target_t - q_t) for q_t in taken])

        # The policy climbs the critics' slope, which must not train them.
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(action)
            q_t = head.value(tf.minimum(*values(self.critics, seen[:-1], action[:-1])))
        climb = tf.reduce_sum(tf.stop_gradient(tape.gradient(q_t, action)) * action, -1)
        policy_t = (temperature * log_prob - climb)[:-1] / head.deviation_t(batch)
        temperature_t = self.log_temperature.value * tf.stop_gradient(excess[:-1])

        metrics = {
            "loss/policy": temperature * log_prob[:-1] - q_t,
            "loss/value": value_t,
            "policy/entropy": -log_prob[:-1],
            "policy/temperature": temperature,
            "value/mean": head.value(taken[0]) * self.model.read.reward_unit,
            "value/explained_variance": explained_variance(taken[0], target_t, batch.trained),
        }
        moments = head.moments(returns_t, head.value(taken[0]), batch)
        per_step = value_t + policy_t + temperature_t
        return Loss(per_step, target_t - taken[0], metrics, value_moments=moments)

    def after_update(self, updates: Tensor) -> None:
        self._draws.assign(updates)
        super().after_update(updates)


def squashed_sample(outputs: Tensor, normal: Tensor, bounds: np.ndarray) -> tuple[Tensor, Tensor]:
    """A Gaussian's sample, brought inside the bounds, and its log-probability.

    Between two bounds it goes through a tanh, and beside one through a softplus. An element whose
    bounds are equal is no choice, and has no probability.
    """
    mean, spread = tf.split(outputs, 2, -1)
    log_std = 6 * tf.sigmoid(spread + 1.2) - 5  # From 0.007 to 2.7; about 0.7 at first.
    raw = mean + tf.exp(log_std) * normal
    action, log_slope = tf.tanh(raw), 2 * (math.log(2) - raw - tf.nn.softplus(-2 * raw))
    (low, high), (has_low, has_high) = bounds, np.abs(bounds) < 1e29
    if not (both := has_low & has_high).all():
        side = has_low.astype(np.float32) - has_high  # 1 above a bound, -1 below one, else 0.
        bound = np.where(has_low, low, high) * np.abs(side)
        gap = np.where(side, np.abs(bound), 1)
        inward = side * raw + gap + np.log(-np.expm1(-gap))  # So that 0 stays 0.
        action = tf.where(
            both, action, tf.where(side != 0, bound + side * tf.nn.softplus(inward), raw)
        )
        log_slope = tf.where(both, log_slope, np.abs(side) * -tf.nn.softplus(-inward))
    log_prob = -0.5 * (tf.square(normal) + math.log(2 * math.pi)) - log_std - log_slope
    if (low == high).any():
        action, log_prob = tf.where(low == high, low, action), tf.where(low == high, 0.0, log_prob)
    return action, tf.reduce_sum(log_prob, -1)
