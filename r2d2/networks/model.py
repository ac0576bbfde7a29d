"""The built-in network: an encoder, a core, and an agent's heads."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor, Tensors
from r2d2.data.spec import EnvSpec, Leaf, dotted
from r2d2.errors import InputError
from r2d2.networks import torsos
from r2d2.networks.attention import Attention
from r2d2.networks.cores import GRU, LSTM, Linear
from r2d2.networks.encoders import Encoder, OwnEncoder, Torsos
from r2d2.networks.inputs import flatten
from r2d2.networks.items import ItemScores
from r2d2.networks.network import Network
from r2d2.networks.normalizer import Standardized
from r2d2.user_code.imports import import_object

CORES = {"lstm": LSTM, "gru": GRU, "linear": Linear, "attention": Attention}
_CRITIC_UNITS = 64
_BY_OPTION = ("policy", "advantage")  # The heads with an output, or several, for each option.


class Model(Network):
    """A critic's own inputs join after the core, whose state the actors must be able to make."""

    def build(self) -> None:
        settings, images = self.settings, self.read.images
        if settings.torso in torsos.IMAGE_TORSOS and not images:
            raise InputError(f"network.torso={settings.torso} needs an image. Use auto.")
        shown = self.env.for_policy().observations
        self._encoder: Encoder = Torsos(settings, self.precision, shown, images)
        if settings.encoder:
            self._encoder = OwnEncoder(settings.encoder, self.precision, shown)
        private = [leaf for leaf in self.env.observations if leaf.critic]
        built_in = dataclasses.replace(settings, torso="auto")
        self._critic_encoder = Torsos(built_in, self.precision, private, images)
        self._core, self._layers = None, dict[str, Any]()
        if settings.core != "none":
            core = CORES.get(settings.core) or import_object(settings.core)
            spans: dict[Any, list] = {Attention: [settings.window], LSTM: [settings.memory]}
            self._core = core(settings.core_size, *spans.get(core, []))
            self.state_size = self._core.state_size

    def forward(
        self, inputs: Tensors, previous: Tensor, first: Tensor, state: Tensor
    ) -> tuple[Tensors, Tensor]:
        encoded = self._encoder(inputs)
        core = tf.concat([encoded, previous], -1) if previous.shape[-1] else encoded
        if self._core:
            core, state = self._core(core, first, state)
        shown = tf.concat([core, encoded], -1) if self._core and self.settings.skip else core
        critic = self._for_critic(inputs, shown) if self.critic_inputs else shown
        given = dict.fromkeys(self.heads, shown) | dict.fromkeys(self.critic_heads, critic)
        for name in self.detached_heads:
            given[name] = tf.concat([tf.stop_gradient(shown), *self.read.vectors(inputs)], -1)
        outputs = {name: self._output(name, x, inputs) for name, x in given.items()}
        return {"encoder": encoded, "core": core} | outputs, state

    def own_parts(self) -> dict[str, Any]:
        critic = {f"critic.{name}": part for name, part in self._critic_encoder.parts.items()}
        core = {"core": self._core} if self._core else {}
        return core | self._encoder.parts | critic | self._layers

    def part_groups(self) -> dict[str, list[str]]:
        heads = [name for name in self._layers if name.startswith("head.")]
        return {"encoder": list(self._encoder.parts), "heads": heads}

    def reads_inputs(self, part: str) -> bool:
        return part in self._encoder.parts

    def adapted(self, part: str, stored: list[Any], env: EnvSpec) -> list[Any]:
        """With other actions, the core keeps all but what it knew of the previous action."""
        same = (env.choices, env.continuous) == (self.env.choices, self.env.continuous)
        if part != "core" or same or not self.reads_action:
            return stored
        start, after = self.widths["encoder"], int(self.settings.previous_reward)
        old, new = (int(np.prod(x.options)) + x.continuous for x in (env, self.env))
        return [
            np.vstack([x[:start], np.zeros((new, x.shape[1]), x.dtype), x[start + old :]])
            if x.ndim == 2 and (len(x), ours.shape[0]) == (start + old + after, start + new + after)
            else x
            for x, ours in zip(stored, self.parts["core"].weights, strict=False)
        ]

    def last_layer(self, head: str) -> keras.layers.Dense:
        return self._head(head).layers[-1]

    def last_layers(self, head: str) -> list[keras.layers.Dense]:
        scores = [self._scores(head, flags).last for flags in self._scored(head)]
        return scores + ([self.last_layer(head)] if self._is_plain(head) else [])

    def _scored(self, head: str) -> list[Leaf]:
        """The flags of the sets whose items score the head's options."""
        scored = [leaf for leaf in self.env.observations if leaf.scored]
        return scored if head in _BY_OPTION else []

    def _is_plain(self, head: str) -> bool:
        """Whether it has outputs that are tied to an action's number."""
        return not (self.env.picked and self._scored(head))

    def _output(self, head: str, x: Tensor, inputs: Tensors) -> Tensor:
        terms = [self._head(head)(x)] if self._is_plain(head) else []
        for flags in self._scored(head):
            items = self._encoder.items(inputs, flags)
            if head in self.detached_heads:
                items = tf.stop_gradient(items)
            scores = self._scores(head, flags)(items, x) * inputs[flags.input_name][..., None]
            (options,) = self.env.choices
            missing = max(0, options - scores.shape[1])
            scores = tf.pad(scores[:, :options], [[0, 0], [0, missing], [0, 0]])
            terms.append(flatten(tf.transpose(scores, [0, 2, 1])))
        return tf.add_n(terms)

    def _scores(self, head: str, flags: Leaf) -> ItemScores:
        name = dotted(("head", head, "items", *(flags.sequence or ())))
        if name not in self._layers:
            self._layers[name] = ItemScores(self.heads[head] // self.env.choices[0])
        return self._layers[name]

    def _for_critic(self, inputs: Tensors, core: Tensor) -> Tensor:
        if "critic.join" not in self._layers:
            self._layers["critic.join"] = keras.layers.Dense(_CRITIC_UNITS, activation="relu")
        return self._layers["critic.join"](tf.concat([core, self._critic_encoder(inputs)], -1))

    def _head(self, name: str) -> keras.Model:
        if f"head.{name}" not in self._layers:
            # A detached head has to make its own features. The others then are features.
            depth = 2 * (name in self.detached_heads) if self.detached_heads else 1
            hidden = [layer for _ in range(depth) for layer in self._hidden()]
            # Small outputs at first: a policy close to uniform, and values close to zero.
            start = keras.initializers.VarianceScaling(1e-2)
            last = keras.layers.Dense(self.heads[name], kernel_initializer=start)
            self._layers[f"head.{name}"] = keras.Sequential([*hidden, last])
        return self._layers[f"head.{name}"]

    def _hidden(self) -> list[keras.layers.Layer]:
        settings, width = self.settings, self.settings.head_size
        if not width or settings.early_norm:
            return torsos.dense(width, True) if width else []
        return [
            keras.layers.Dense(width, activation="relu"),
            *[Standardized()] * settings.layer_norm,
        ]
