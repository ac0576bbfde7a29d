"""Curiosity for any agent: Pathak et al. 2017 (error) and 2019 (disagreement)."""

from dataclasses import replace
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.networks import predictors
from r2d2.networks.model import Model
from r2d2.networks.normalizer import Normalizer

_MEMORY_STEPS = 50_000  # Of the reward's normalizer. Surprise shrinks as the models learn.
_COMPARED = 8  # So many features tell two observations apart.


class Prediction(NamedTuple):
    features: Tensor  # float32[T + 1, batch, features]
    error_t: Tensor  # float32[T, batch]: the forward models' mean squared error.
    surprise_t: Tensor  # float32[T, batch]: the reward before it is normalized.


def _is_new(features: Tensor, first: Tensor) -> Tensor:
    """`float32[time, batch]`: 0 where an earlier row of the same episode has the same features.

    What a turn on the spot will show is never predictable, and would otherwise pay for ever.
    """
    some, rows = features[..., :_COMPARED], np.arange(first.shape[0])
    episode = tf.cumsum(tf.cast(first, tf.float32))
    alike = tf.reduce_max(tf.abs(some[:, None] - some), -1) < 1e-4
    seen = alike & (episode[:, None] == episode) & (rows[:, None] > rows)[..., None]
    return 1 - tf.cast(tf.reduce_any(seen, 1), tf.float32)


class Curiosity:
    """It has a torso of its own, and runs in the learner alone. So replay stores no stale reward.

    The reward is centred as well as scaled: a positive one would pay for never ending an episode.
    """

    def __init__(self, config: Config, env: EnvSpec, settings: Any) -> None:
        self._env, self._settings, size = env, settings, settings.features
        plain = replace(
            config.network, core="none", head_size=0, previous_action=False, previous_reward=False
        )
        self.encoder = Model(replace(config, network=plain), env, {"features": size})
        self.inverse = predictors.inverse_model(env, size)
        self.forward = [
            predictors.predictor(size + predictors.action_size(env), size)
            for _ in range(1 if settings.kind == "error" else settings.ensemble)
        ]
        self.normalizer = Normalizer(1, _MEMORY_STEPS)

    @property
    def weights(self) -> list[keras.Variable]:
        parts = (self.inverse, *self.forward, self.normalizer)
        return [*self.encoder.weights.values(), *(w for part in parts for w in part.weights)]

    def predict(self, batch: Batch) -> Prediction:
        features = self.encoder.unroll(batch.sequence, None)[0]["features"]
        # A fixed length, so that shrinking the features cannot shrink the error.
        features = tf.math.l2_normalize(features, -1) * features.shape[-1] ** 0.5
        fixed = tf.stop_gradient(features)
        action = predictors.actions_taken(self._env, batch.sequence)
        guesses = tf.stack([predictors.predict(own, fixed[:-1], action) for own in self.forward])
        error_t = tf.reduce_mean(tf.square(guesses - fixed[1:]), [0, -1])
        spread_t = tf.reduce_mean(tf.math.reduce_variance(guesses, 0), -1)
        surprise_t = error_t if len(self.forward) == 1 else spread_t
        if not self._settings.revisits:
            surprise_t *= _is_new(fixed, batch.sequence.first)[1:]
        return Prediction(features, error_t, surprise_t)

    def reward(self, batch: Batch) -> Tensor:
        """`float32[T, batch]`. It is zero until the normalizer has seen a batch."""
        normalized_t = self.normalizer(self.predict(batch).surprise_t[..., None])[..., 0]
        return self._settings.scale * tf.sign(self.normalizer.count.value) * normalized_t

    def loss(self, batch: Batch) -> tuple[Tensor, Tensors, Tensor]:
        """The loss of each step, metrics, and the moments for `absorb`."""
        features, error_t, surprise_t = self.predict(batch)
        inverse_t = predictors.inverse_loss(self.inverse, self._env, features, batch.sequence)
        metrics = {
            "curiosity/surprise": surprise_t,
            "curiosity/forward_loss": error_t,
            "curiosity/inverse_loss": inverse_t,
        }
        own = self.normalizer.moments(
            tf.reshape(surprise_t, [-1, 1]), tf.reshape(batch.trained, [-1])
        )
        moments = tf.concat([self.encoder.moments(batch.sequence), own], 0)
        return error_t + self._settings.inverse_cost * inverse_t, metrics, moments

    def absorb(self, moments: Tensor) -> None:
        self.normalizer.update(self.encoder.absorb(moments))
