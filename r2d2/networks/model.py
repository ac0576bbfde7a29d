"""The network: a torso for each image and one for all vectors, a core, and an agent's heads."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from r2d2.config.errors import InputError
from r2d2.config.imports import import_object
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Steps, Tensor, Tensors
from r2d2.data.spec import EnvSpec, Leaf
from r2d2.networks import inputs, torsos
from r2d2.networks.cores import CORES
from r2d2.networks.normalizer import ImageNormalizer, Normalizer


def rows_of(x: Tensor) -> Tensor:
    """Folds time into the batch, so that all but the core run once for a whole segment."""
    return tf.reshape(x, [-1, *x.shape[2:]])


class Features(NamedTuple):
    """Each is `float32[time * batch, features]`."""

    torso: Tensor  # Of the observation alone.
    core: Tensor  # What the heads read.


class Model:
    """`heads` gives the number of outputs of each named head."""

    def __init__(self, config: Config, env: EnvSpec, heads: dict[str, int]) -> None:
        self._settings, self._env, self._heads = config.network, env, heads
        self._stored_state, self._precision = config.sequence.stored_state, config.learner.precision
        self._watched: list[Features] | None = None
        convolve = self._settings.torso != "mlp"
        self.images = [leaf for leaf in env.observations if leaf.is_image and convolve]
        self._vectors = [leaf for leaf in env.observations if leaf not in self.images]
        normalize = config.env.normalize_observations
        self._normalized = [x for x in self._vectors if normalize and x.kind == "box"]
        self._normalized += self.images if config.env.normalize_images else []
        if self._settings.torso in torsos.IMAGE_TORSOS and not self.images:
            raise InputError(f"network.torso={self._settings.torso} needs an image. Use auto.")
        self._parts: dict[str, Any] = {}  # Named, so that runs can share parts of their weights.
        name, self._core = self._settings.core, None
        if name != "none":
            core = CORES.get(name) or import_object(name)
            self._core = self._parts["core"] = core(self._settings.core_size)
        self.state_size = self._core.state_size if self._core else 0
        with self.watching() as seen:
            self.unroll(self._example(), tf.zeros([1, self.state_size]))  # Makes the weights.
        self.widths = Features(*(part.shape[-1] for part in seen[0]))

    @property
    def weights(self) -> dict[str, keras.Variable]:
        parts = self._parts.items()
        return {f"{name}/{i}": w for name, part in parts for i, w in enumerate(part.weights)}

    @property
    def trainable(self) -> list[keras.Variable]:
        return [weight for weight in self.weights.values() if weight.trainable]

    def unroll(self, steps: Steps, state: Tensor) -> tuple[Tensors, Tensor]:
        """Each head's `float32[time, batch, outputs]`, and the state after the last row."""
        features, state = self._remember(steps, state)
        if self._watched is not None:
            self._watched.append(features)
        outputs, time = {}, steps.first.shape[0]
        for name, size in self._heads.items():
            head = self._part(f"head.{name}", self._head, size)
            outputs[name] = tf.reshape(head(features.core), [time, -1, size])
        return outputs, state

    def last_layer(self, head: str) -> keras.layers.Dense:
        return self._parts[f"head.{head}"].layers[-1]

    @contextlib.contextmanager
    def watching(self) -> Iterator[list[Features]]:
        """Collects the features of each `unroll`, for other losses to share."""
        self._watched = []
        try:
            yield self._watched
        finally:
            self._watched = None

    def burn_in(self, batch: Batch) -> Tensor:
        """The state before the batch's first trained row. No gradient passes through it."""
        state = batch.state if self._stored_state else tf.zeros_like(batch.state)
        if batch.burn_in is None or self._core is None:
            return state
        return tf.stop_gradient(self._remember(batch.burn_in, state)[1])

    def moments(self, steps: Steps) -> Tensor:
        """What `absorb` needs to update the normalizers. It can be summed over ranks."""
        weight = tf.cast(rows_of(steps.valid), tf.float32)
        moments = [
            self._normalizer(leaf).moments(inputs.flatten(self._raw(steps, leaf)), weight)
            for leaf in self._normalized
        ]
        return tf.concat([tf.zeros([0]), *moments], 0)

    def absorb(self, moments: Tensor, weight: Tensor = 1.0) -> Tensor:
        """Takes its own from the front, and gives the rest."""
        for normalizer in map(self._normalizer, self._normalized):
            size = 1 + 2 * normalizer.mean.shape[0]
            normalizer.update(weight * moments[:size])
            moments = moments[size:]
        return moments

    def _remember(self, steps: Steps, state: Tensor) -> tuple[Features, Tensor]:
        features = []
        for leaf in self.images:
            image = self._input(steps, leaf)
            features.append(self._encode(leaf.name("torso"), image, self._image_torso, leaf))
        if self._vectors:
            vector = tf.concat([self._input(steps, leaf) for leaf in self._vectors], -1)
            features.append(self._encode("vectors", vector, self._vector_torso))
        features = [tf.concat(features, -1)]
        if self._settings.previous_action:
            previous = tf.nest.map_structure(rows_of, steps.previous_action)
            features.append(inputs.action_features(self._env, previous, rows_of(steps.first)))
        if self._settings.previous_reward:
            reward = rows_of(steps.reward)[:, None]  # Raw rewards can be of any size.
            features.append(tf.sign(reward) * tf.math.log(1 + tf.abs(reward)))
        joined = tf.concat(features, -1)
        output, state = self._core(joined, steps.first, state) if self._core else (joined, state)
        return Features(features[0], output), state

    def _encode(self, name: str, x: Tensor, build: Callable[..., Any], *arguments: Any) -> Tensor:
        with torsos.computing_in(self._precision):
            torso = self._part(name, build, *arguments, tuple(x.shape[1:]))
        return tf.cast(torso(x), tf.float32)

    def _raw(self, steps: Steps, leaf: Leaf) -> Tensor:
        convert = inputs.as_image if leaf in self.images else inputs.as_vector
        return convert(leaf, rows_of(steps.observation[leaf.name("observation")]))

    def _input(self, steps: Steps, leaf: Leaf) -> Tensor:
        x = self._raw(steps, leaf)
        if leaf not in self._normalized:
            return x
        flat, kind = inputs.flatten(x), ImageNormalizer if leaf in self.images else Normalizer
        normalizer = self._part(leaf.name("normalizer"), kind, flat.shape[-1])
        return tf.reshape(normalizer(flat), [-1, *x.shape[1:]])

    def _normalizer(self, leaf: Leaf) -> Normalizer:
        return self._parts[leaf.name("normalizer")]

    def _part(self, name: str, build: Callable[..., Any], *arguments: Any) -> Any:
        if name not in self._parts:
            self._parts[name] = build(*arguments)
        return self._parts[name]

    def _image_torso(self, leaf: Leaf, shape: torsos.Shape) -> Any:
        name, side = self._settings.torso, inputs.side(leaf)
        if side < torsos.LEAST_SIDES.get(name, 0):
            raise InputError(
                f"network.torso={name} needs larger images than {leaf.shape}. Use conv."
            )
        if name == "auto":
            name = "dqn" if side >= torsos.DQN_LEAST_SIDE else "conv"
        return (torsos.IMAGE_TORSOS.get(name) or import_object(name))(shape)

    def _vector_torso(self, shape: torsos.Shape) -> Any:
        if ":" in self._settings.torso and not self.images:
            return import_object(self._settings.torso)(shape)
        return torsos.mlp(shape, self._settings.hidden)

    def _head(self, size: int) -> keras.Model:
        width = self._settings.head_size
        hidden = [keras.layers.Dense(width, activation="relu")] if width else []
        # Small outputs at first: a policy close to uniform, and values close to zero.
        start = keras.initializers.VarianceScaling(1e-2)
        return keras.Sequential([*hidden, keras.layers.Dense(size, kernel_initializer=start)])

    def _example(self) -> Steps:
        env, no = self._env, tf.zeros([1, 1], tf.bool)
        observation = {
            leaf.name("observation"): tf.zeros([1, 1, *leaf.shape, env.frame_stack], leaf.dtype)
            for leaf in env.observations
        }
        fields = env.action_fields().items()
        action = {name.removeprefix("action."): tf.constant(f.zeros(1, 1)) for name, f in fields}
        return Steps(observation, action, tf.zeros([1, 1]), no, no, no, no, None, action, {})
