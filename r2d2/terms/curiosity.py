"""Curiosity for any agent: Pathak et al. 2017 (error) and 2019 (disagreement)."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Tensor
from r2d2.networks import predictors
from r2d2.networks.model import Model
from r2d2.networks.normalizer import Normalizer
from r2d2.terms.term import Addition, Forward, Term

_MEMORY_STEPS = 50_000  # Of the reward's normalizer. Surprise shrinks as the models learn.
_COMPARED = 8  # So many features tell two observations apart.


class Prediction(NamedTuple):
    features: Tensor  # float32[T + 1, batch, features]
    error_t: Tensor  # float32[T, batch]: the forward models' mean squared error.
    surprise_t: Tensor  # float32[T, batch]: the reward before it is normalized.


def first_visits(alike: Tensor, first: Tensor) -> Tensor:
    """`float32[time, batch]`: 0 where an earlier row of the same episode is alike.

    `alike` is `bool[time, time, batch]`. What a turn on the spot will show is never predictable,
    and would otherwise pay for ever.
    """
    rows, episode = np.arange(first.shape[0]), tf.cumsum(tf.cast(first, tf.float32))
    seen = alike & (episode[:, None] == episode) & (rows[:, None] > rows)[..., None]
    return 1 - tf.cast(tf.reduce_any(seen, 1), tf.float32)


class Curiosity(Term):
    """It has a torso of its own, and runs in the learner alone. So replay stores no stale reward.

    A positive reward pays for never ending an episode, and a centred one for ending a dull one.
    """

    absorbs_every_pass = True

    def __init__(self, agent: Any, settings: Any, config: NetworkConfig) -> None:
        super().__init__(agent, settings)
        env, size = self.env, settings.features
        plain = replace(
            config.network, core="none", head_size=0, previous_action=False, previous_reward=False
        )
        plain = replace(plain, gains_from=None)
        unpaid = replace(config.env, normalize_rewards=False)
        self.encoder = Model(replace(config, network=plain, env=unpaid), env, {"features": size})
        self.inverse = predictors.inverse_model(env, size)
        self.forward = [
            predictors.predictor(size + predictors.action_size(env), size)
            for _ in range(1 if settings.kind == "error" else settings.ensemble)
        ]
        self.normalizer = Normalizer(1, _MEMORY_STEPS)

    def variables(self) -> dict[str, Any]:
        # Numbered, with each input's normalizer before the torso that reads it.
        encoder, weights = self.encoder, list[Any]()
        parts, unread = encoder.own_parts(), dict(encoder.read.normalizers)
        for name, part in parts.items():
            own = (
                [name.replace("torso", "normalizer", 1)] if name.startswith("torso") else [*unread]
            )
            weights += [w for key in own if key in unread for w in unread.pop(key).weights]
            weights += part.weights
        weights += [w for x in (self.inverse, *self.forward, self.normalizer) for w in x.weights]
        return {f"curiosity.{index}": weight for index, weight in enumerate(weights)}

    def predict(self, batch: Batch) -> Prediction:
        features = self.encoder.unroll(batch.sequence, None)[0]["features"]
        # A fixed length, so that shrinking the features cannot shrink the error.
        features = tf.math.l2_normalize(features, -1) * features.shape[-1] ** 0.5
        fixed = tf.stop_gradient(features)
        action = predictors.actions_taken(self.env, batch.sequence)
        guesses = tf.stack([predictors.predict(own, fixed[:-1], action) for own in self.forward])
        error_t = tf.reduce_mean(tf.square(guesses - fixed[1:]), [0, -1])
        spread_t = tf.reduce_mean(tf.math.reduce_variance(guesses, 0), -1)
        surprise_t = error_t if len(self.forward) == 1 else spread_t
        if not self.settings.revisits:
            some = fixed[..., :_COMPARED]
            alike = tf.reduce_max(tf.abs(some[:, None] - some), -1) < 1e-4
            surprise_t *= first_visits(alike, batch.sequence.first)[1:]
        return Prediction(features, error_t, surprise_t)

    def reward(self, batch: Batch) -> Tensor:
        """`float32[T, batch]`. It is zero until the normalizer has seen a batch."""
        normalizer, surprise_t = self.normalizer, self.predict(batch).surprise_t
        normalized_t = normalizer(surprise_t[..., None])[..., 0]
        if not self.settings.centred:
            normalized_t -= normalizer(tf.zeros([1]))
        return self.settings.scale * tf.sign(normalizer.count.value) * normalized_t

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        features, error_t, surprise_t = self.predict(batch)
        inverse_t = predictors.inverse_loss(self.inverse, self.env, features, batch.sequence)
        return Addition(
            error_t + self.settings.inverse_cost * inverse_t,
            {"surprise": surprise_t, "forward_loss": error_t, "inverse_loss": inverse_t},
            {
                "inputs": self.encoder.read.moments(batch.sequence),
                "surprise": self.normalizer.moments(surprise_t, batch.trained),
            },
        )

    def prime(self, batch: Batch, total: Callable[[Any], Any]) -> None:
        self.encoder.read.prime(batch.sequence, total)

    def absorb(self, statistics: dict[str, Any]) -> None:
        self.normalizer.update(statistics["surprise"])
        for name, moments in statistics["inputs"].items():
            self.encoder.read.normalizers[name].update(moments)
