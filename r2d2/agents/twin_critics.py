"""What the agents share whose critics take the action as an input."""

from typing import Any

import keras
import tensorflow as tf

from r2d2.agents.agent import Agent
from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Steps, Tensor
from r2d2.data.spec import EnvSpec
from r2d2.networks.normalizer import Standardized
from r2d2.networks.parts import weights_of
from r2d2.networks.predictors import action_size, predict
from r2d2.networks.targets import follow


class TwinCritics(Agent):
    """The critics read the `value` head's features. Each has a target, as has the network."""

    direct_inputs = True  # They read the observation's vectors too.

    def __init__(self, config: NetworkConfig, env: EnvSpec, settings: Any) -> None:
        super().__init__(config, env, settings)
        size = self.action_size()
        self.critics = [self.add_network(f"critic_{n}", self.critic(size)) for n in (1, 2)]
        self.target = self.add_network("target", self.make_network(self.heads()), trained=False)
        self.target_critics = [
            self.add_network(f"target_{n}", self.critic(size), False) for n in (1, 2)
        ]

    def action_size(self) -> int:
        """The features that stand for an action in a critic's input."""
        return action_size(self.env)

    def critic(self, actions: int) -> keras.Model:
        seen = self.seen(tf.zeros([1, 1, self.model.heads["value"]]), self.model.example())
        layers: list[Any] = [keras.Input([seen.shape[-1] + actions])]
        for _ in range(2):  # Without biases, an input and its double would be normalized alike.
            bias = "zeros" if actions else keras.initializers.RandomUniform(-1, 1)
            layers += [keras.layers.Dense(self.settings.critic_size, bias_initializer=bias)]
            layers += [Standardized(), keras.layers.ReLU()]
        return keras.Sequential([*layers, keras.layers.Dense(1)])

    def seen(self, features: Tensor, steps: Steps) -> Tensor:
        """What the critics know of each row."""
        if not self.direct_inputs:
            return features
        read, time = self.model.read, features.shape[0]
        vectors = read.vectors(read(steps), critic=True)
        return tf.concat([features, *(tf.reshape(x, [time, -1, x.shape[-1]]) for x in vectors)], -1)

    def after_update(self, updates: Tensor) -> None:
        self._follow(self.settings.polyak)

    def weights_loaded(self) -> None:
        self._follow(1.0)

    def _follow(self, share: Tensor) -> None:
        def weights(model: Any, critics: list[keras.Model]) -> Any:
            return (model.weights | weights_of(dict(zip("12", critics, strict=True)))).values()

        follow(weights(self.target, self.target_critics), weights(self.model, self.critics), share)


def values(critics: list[keras.Model], *inputs: Tensor) -> list[Tensor]:
    """Each critic's `float32[time, batch]`."""
    return [predict(critic, *inputs)[..., 0] for critic in critics]
