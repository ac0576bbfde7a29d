"""What every network is to the rest of the trainer, the built-in one and a user's alike."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Batch, Steps, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.networks.inputs import action_features, rows_of
from r2d2.networks.parts import Weights, layers_in, weights_of
from r2d2.networks.reader import Reader


class Record(NamedTuple):
    """What a network did while a loss was computed."""

    outputs: list[Tensors]  # Of each `unroll`: all that `forward` gave, `[time, batch, ...]`.
    drift: Tensors  # How far layers would have moved their own statistics, by weight.


class _Initialized(type):
    """Makes a network's weights when its whole constructor has run, a subclass's included."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        network = super().__call__(*args, **kwargs)
        network.initialize()
        return network


class Network(metaclass=_Initialized):
    """A subclass makes its layers in `build`, as attributes, and uses them in `forward`.

    Each attribute that holds layers, alone or in a list or dict, is a part with that name.
    """

    state_size = 0

    def __init__(
        self,
        config: NetworkConfig,
        env: EnvSpec,
        heads: dict[str, int],
        critic_heads: Collection[str] = (),
        detached_heads: Collection[str] = (),
    ) -> None:
        """In the built-in network, `detached_heads` train nothing that other heads read."""
        self.settings, self.heads, self.detached_heads = config.network, heads, detached_heads
        self.critic_heads = [name for name in heads if name in critic_heads]
        self.env = env if self.critic_heads else env.for_policy()
        # Only the critic's heads may depend on these inputs.
        self.critic_inputs = [leaf.input_name for leaf in self.env.observations if leaf.critic]
        convolve = self.settings.torso != "mlp"
        self.read = Reader(config.env, self.env, convolve, self.settings.gains_from)
        self.precision, self._stored_state = config.precision, config.stored_state
        self._last_layers: dict[str, keras.layers.Dense] = {}
        self._attached: dict[str, keras.layers.Layer] = {}
        self._record: Record | None = None

    def build(self) -> None:
        """Makes the layers, and sets `state_size`. `self.heads` has each output's size."""

    def forward(
        self, inputs: Tensors, previous: Tensor, first: Tensor, state: Tensor
    ) -> tuple[Tensors, Tensor]:
        """Each head's `[rows, size]`, and the state after the last step.

        Rows are `time * batch`. `previous` has the previous action and reward, as far as the
        settings show them. Where `first`, `bool[time, batch]`, is true, the state must be reset.
        """
        raise NotImplementedError("a subclass of r2d2.Network needs a `forward` method")

    def initial_state(self, batch: Any) -> Tensor:
        return tf.zeros([batch, self.state_size])

    def unroll(self, steps: Steps, state: Tensor) -> tuple[Tensors, Tensor]:
        """Each head's `float32[time, batch, outputs]`, and the state after the last row."""
        arguments = self.read(steps), self.previous(steps), steps.first, state
        if self._record is None:
            outputs, state = self.forward(*arguments)
        else:
            outputs, state = _in_training_mode(lambda: self.forward(*arguments))
        outputs = outputs | {name: last(outputs[name]) for name, last in self._last_layers.items()}
        time = steps.first.shape[0]
        outputs = {name: tf.reshape(x, [time, -1, x.shape[-1]]) for name, x in outputs.items()}
        if self._record is not None:
            self._record.outputs.append(outputs)
        return {name: outputs[name] for name in self.heads}, state

    def burn_in(self, batch: Batch) -> Tensor:
        """The state before the batch's first trained row. No gradient passes through it."""
        state = batch.state if self._stored_state else self.initial_state(tf.shape(batch.state)[0])
        if batch.burn_in is None or not self.state_size:
            return state
        return tf.stop_gradient(self.unroll(batch.burn_in, state)[1])

    @property
    def reads_action(self) -> bool:
        """The place that an item had a step ago says nothing."""
        return self.settings.previous_action and not self.env.picked

    def previous(self, steps: Steps) -> Tensor:
        reward, features = self.read.reward(rows_of(steps.reward)[:, None]), []
        if self.reads_action:
            action = tf.nest.map_structure(rows_of, steps.previous_action)
            features.append(action_features(self.env, action, rows_of(steps.first)))
        if self.settings.previous_reward:  # Raw rewards can be of any size.
            features.append(tf.sign(reward) * tf.math.log(1 + tf.abs(reward)))
        return tf.concat(features, -1) if features else reward[:, :0]

    def own_parts(self) -> dict[str, Any]:
        ours = "_last_layers", "_attached"
        return layers_in({k: x for k, x in vars(self).items() if k not in ours})

    @property
    def parts(self) -> dict[str, Any]:
        """By name, so that runs can share or freeze some of their weights."""
        last = {f"scaled.{name}": layer for name, layer in self._last_layers.items()}
        return self.own_parts() | self.read.parts | last | self._attached

    def part_groups(self) -> dict[str, list[str]]:
        """Further names that `init.parts` and `init.freeze` take, each for several parts."""
        return {}

    def reads_inputs(self, part: str) -> bool:
        """Whether the part's weights only make sense with the normalizers they were trained on."""
        return True

    def adapted(self, part: str, stored: list[Any], env: EnvSpec) -> list[Any]:
        """A part's weights from a run in `env`, made to fit this network where it knows how."""
        return stored

    @property
    def weights(self) -> Weights:
        return weights_of(self.parts)

    @property
    def trainable(self) -> list[keras.Variable]:
        return [weight for weight in self.weights.values() if weight.trainable]

    def last_layer(self, head: str) -> keras.layers.Dense:
        """A linear layer at the head's very end, which value scaling can change. It is added."""
        if head not in self._last_layers:
            layer = keras.layers.Dense(self.heads[head], kernel_initializer="identity")
            layer.build((None, self.heads[head]))
            self._last_layers[head] = layer
        return self._last_layers[head]

    def last_layers(self, head: str) -> list[keras.layers.Dense]:
        """The linear layers whose outputs add up to the head's."""
        return [self.last_layer(head)]

    def attach(self, name: str, layer: Any) -> Any:
        """Makes an agent's built layer a part, so that acting can use it."""
        self._attached[name] = layer
        return layer

    @contextlib.contextmanager
    def training(self) -> Iterator[Record]:
        """Dropout and batch normalization train in here, and nowhere else.

        What layers do to their own statistics is undone and noted, for all ranks to agree on.
        """
        ours = {id(w) for normalizer in self.read.normalizers.values() for w in normalizer.weights}
        own = {k: w for k, w in self.weights.items() if not w.trainable and id(w) not in ours}
        before = {name: tf.identity(weight.value) for name, weight in own.items()}
        self._record = record = Record([], {})
        try:
            yield record
        finally:
            self._record = None
        for name, weight in own.items():
            record.drift[name] = weight.value - before[name]
            weight.assign(before[name])

    def initialize(self) -> None:
        self.build()
        steps = self.example()
        outputs, _ = self.forward(
            self.read(steps), self.previous(steps), steps.first, self.initial_state(1)
        )
        # Of all that `forward` gives. Auxiliary losses read `encoder` and `core`.
        self.widths = {name: x.shape[-1] for name, x in outputs.items() if len(x.shape)}

    def example(self, time: int = 1, batch: Any = 1) -> Steps:
        """Steps of zeros."""
        env, no = self.env, tf.zeros([time, batch], tf.bool)
        observation = {
            x.name("observation"): tf.zeros([time, batch, *x.shape, env.frame_stack], x.dtype)
            for x in env.observations
        }
        action = {
            name.removeprefix("action."): tf.zeros([time, batch, *field.shape], field.dtype)
            for name, field in env.action_fields().items()
        }
        return Steps(observation, action, tf.zeros([time, batch]), no, no, no, no, None, action, {})


def _in_training_mode(work: Callable[[], Any]) -> Any:
    """Keras hands `training` to every layer that runs inside another layer's call."""
    results = []

    class Outermost(keras.layers.Layer):
        def call(self, x: Tensor, training: bool = False) -> Tensor:
            results.append(work())
            return x

    Outermost(name="training")(tf.zeros([]), training=True)
    return results[-1]
