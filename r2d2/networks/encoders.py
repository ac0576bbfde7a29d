"""Encoders: from all of a network's inputs to one vector for each row."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from r2d2.config.model import NetworkSettings
from r2d2.data.batch import Tensor, Tensors
from r2d2.data.spec import Leaf, dotted
from r2d2.errors import InputError
from r2d2.networks import torsos
from r2d2.networks.inputs import side
from r2d2.networks.items import GraphTorso, SetTorso
from r2d2.networks.reader import Inputs
from r2d2.user_code.blame import blaming, definition
from r2d2.user_code.imports import import_object


class Encoder:
    """It makes each of its `parts` at its first use, for the inputs' shapes."""

    def __init__(self, precision: str) -> None:
        self._precision = precision
        self.parts: dict[str, Any] = {}

    def __call__(self, inputs: Tensors) -> Tensor:
        raise NotImplementedError

    def items(self, inputs: Tensors, flags: Leaf) -> Tensor:
        """`[rows, items, features]` of the set that has these flags."""
        logs = getattr(inputs, "logs", {}).get(flags.items_name, [])
        return tf.concat([inputs[flags.items_name], *logs], -1)

    def _through(self, name: str, make: Callable[[], Any], x: Any, precision: str = "") -> Any:
        if name not in self.parts:
            with torsos.computing_in(precision or self._precision):
                self.parts[name] = make()
        return tf.nest.map_structure(lambda y: tf.cast(y, tf.float32), self.parts[name](x))


class Torsos(Encoder):
    """A torso for each image and each set, and one for all vectors together."""

    def __init__(
        self, settings: NetworkSettings, precision: str, leaves: Sequence[Leaf], images: list[Leaf]
    ) -> None:
        super().__init__(precision)
        self._settings, self._images = settings, [leaf for leaf in leaves if leaf in images]
        self._sets = [leaf for leaf in leaves if leaf.kind == "present" and not leaf.is_edge]
        self._vectors = [leaf for leaf in leaves if leaf not in images and leaf.sequence is None]

    def __call__(self, inputs: Tensors) -> Tensor:
        features = [self._image(leaf, inputs[leaf.input_name]) for leaf in self._images]
        if self._vectors:
            names = [leaf.input_name for leaf in self._vectors]
            own = inputs if isinstance(inputs, Inputs) else Inputs(inputs)
            features.append(self._vector(own.side_by_side(names)))
        features += [self._set(inputs, flags)[0] for flags in self._sets]
        return tf.concat(features, -1)

    def items(self, inputs: Tensors, flags: Leaf) -> Tensor:
        """The graph's optimizer merges this second pass through the torso with the first."""
        return tf.concat([self._set(inputs, flags)[1], super().items(inputs, flags)], -1)

    def _set(self, inputs: Tensors, flags: Leaf) -> list[Tensor]:
        name = dotted(("set", *(flags.sequence or ())))
        given = [super().items(inputs, flags), inputs[flags.input_name]]
        if not flags.graph:
            return self._through(name, partial(SetTorso, self._settings.hidden), given)
        edges = f"{flags.items_name.removesuffix('nodes')}edges"
        given += [inputs[edges], inputs[f"{edges}.present"]]
        # Half precision would round the nodes' numbers.
        return self._through(name, partial(GraphTorso, self._settings.hidden), given, "float32")

    def _image(self, leaf: Leaf, image: Tensor) -> Tensor:
        name, shape = self._settings.torso, tuple(image.shape[1:])
        if side(leaf) < torsos.LEAST_SIDES.get(name, 0):
            raise InputError(
                f"network.torso={name} needs larger images than {leaf.shape}. Use conv."
            )
        if name == "auto":
            name = "dqn" if side(leaf) >= torsos.DQN_LEAST_SIDE else self._settings.grid_torso
        if ":" in name:
            return self._own_torso(leaf.name("torso"), image)
        make = partial(torsos.IMAGE_TORSOS[name], shape, self._settings.early_norm)
        return self._through(leaf.name("torso"), make, image)

    def _vector(self, x: Tensor) -> Tensor:
        if ":" in self._settings.torso and not self._images:
            return self._own_torso("vectors", x)
        make = partial(torsos.mlp, x.shape[1:], self._settings.hidden, self._settings.early_norm)
        return self._through("vectors", make, x)

    def _own_torso(self, name: str, x: Tensor) -> Tensor:
        torso = import_object(self._settings.torso)
        with blaming("network.torso", torso):
            features = self._through(name, lambda: torso(tuple(x.shape[1:])), x)
        _check_vector("network.torso", torso, features)
        return features


class OwnEncoder(Encoder):
    """The function that `network.encoder` names."""

    def __init__(self, path: str, precision: str, leaves: Sequence[Leaf]) -> None:
        super().__init__(precision)
        self._function = import_object(path)
        self._names = list(dict.fromkeys(leaf.input_name for leaf in leaves))

    def __call__(self, inputs: Tensors) -> Tensor:
        def make() -> keras.Model:
            symbols = {
                name: keras.Input(
                    inputs[name].shape[1:], dtype="float32", name=name.replace("/", "_")
                )
                for name in self._names
            }
            features = self._function(Inputs(symbols))
            _check_vector("network.encoder", self._function, features)
            return keras.Model(list(symbols.values()), features)

        with blaming("network.encoder", self._function):
            given = [inputs[name] for name in self._names]
            return self._through("encoder", make, given if len(given) > 1 else given[0])


def _check_vector(key: str, function: Any, features: Any) -> None:
    is_tensor = isinstance(features, keras.KerasTensor) or tf.is_tensor(features)
    if not is_tensor or len(features.shape) != 2 or not features.shape[1]:
        gave = f"the shape {tuple(features.shape)}" if is_tensor else f"a {type(features).__name__}"
        raise InputError(
            f"{key}: {definition(function, 'return')}: it gives {gave}, and must give one tensor "
            "of [rows, features]. Pool, flatten or concatenate."
        )
