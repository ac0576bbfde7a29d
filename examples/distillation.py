"""A term: random network distillation (Burda et al. 2018), as a reward for any agent.

    r2d2 train examples/corridor.yaml learner.terms=examples/distillation.py:Distillation

A predictor learns what a fixed random network makes of each observation. Where it errs, the
observation is new, and the step that led there is paid for.
"""

from dataclasses import dataclass
from typing import Any

import keras
import tensorflow as tf

import r2d2


@dataclass(frozen=True)
class DistillationSettings(r2d2.TermSettings):
    scale: r2d2.Scalar = r2d2.setting(0.01, "The reward's standard deviation.", least=0)
    features: int = r2d2.setting(32, "Size of what is predicted.", least=1)


class Distillation(r2d2.Term):
    """Its metrics are logged as `distillation/*`, and its layers are saved with the run."""

    Settings = DistillationSettings

    def build(self) -> None:
        size = self.observed(self.agent.model.example()).shape[-1]
        self.target, self.predictor = (mlp(size, self.settings.features) for _ in range(2))
        self.target.trainable = False
        self.errors = r2d2.Normalizer(1, memory=50_000)

    def observed(self, steps: Any) -> Any:
        """All that the policy sees, as `[time * batch, features]`."""
        model = self.agent.model
        inputs = [x for name, x in model.read(steps).items() if name not in model.critic_inputs]
        return tf.concat([tf.reshape(x, [-1, x.shape[1:].num_elements()]) for x in inputs], -1)

    def error(self, batch: r2d2.Batch) -> Any:
        """`[T, batch]`, of the observation that each step led to."""
        x = self.observed(batch.sequence)
        error = tf.reduce_mean(tf.square(self.predictor(x) - self.target(x)), -1)
        return tf.reshape(error, [batch.sequence.first.shape[0], -1])[1:]

    def reward(self, batch: r2d2.Batch) -> Any:
        known = tf.sign(self.errors.count.value)  # 0 until there are statistics.
        return self.settings.scale * known * self.errors(self.error(batch)[..., None])[..., 0]

    def loss(self, batch: r2d2.Batch, forward: Any) -> r2d2.Addition:
        error = self.error(batch)
        statistics = {"errors": self.errors.moments(error, batch.trained)}
        return r2d2.Addition(error, {"error": error}, statistics)

    def absorb(self, statistics: Any) -> None:
        self.errors.update(statistics["errors"])


def mlp(inputs: int, outputs: int) -> keras.Model:
    hidden = keras.layers.Dense(128, activation="relu")
    return keras.Sequential([keras.Input([inputs]), hidden, keras.layers.Dense(outputs)])
