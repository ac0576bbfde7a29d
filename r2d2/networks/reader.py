"""Gives a network its inputs by name: converted, scaled and, where asked, normalized."""

import tensorflow as tf

from r2d2.config.settings import EnvSettings
from r2d2.data.batch import Steps, Tensor
from r2d2.data.spec import EnvSpec, Leaf, dotted
from r2d2.networks.inputs import as_image, as_vector, flatten, rows_of
from r2d2.networks.normalizer import ImageNormalizer, Moments, Normalizer
from r2d2.system.errors import nearest


class Inputs(dict[str, Tensor]):
    def __missing__(self, name: str) -> Tensor:
        raise KeyError(f"no input {name!r} among {', '.join(self)}. {nearest(str(name), self)}")


class Reader:
    """An input is `float32[rows, features]`, or else an image or a set.

    An image is `[rows, height, width, channels]`. A set is `[rows, items, features]` with zeros
    for padding, beside its flags. It is of the newest frame alone, as places in a set mean nothing
    from one step to the next.
    """

    def __init__(self, settings: EnvSettings, env: EnvSpec, convolve: bool) -> None:
        self.leaves = env.observations
        self.images = [leaf for leaf in self.leaves if leaf.is_image and convolve]
        self.normalizers: dict[str, Normalizer] = {}  # By the name of the network's part.
        wanted = {True: settings.normalize_images, False: settings.normalize_observations}
        self._normalized = [x for x in self.leaves if x.kind == "box" and wanted[x in self.images]]

    def __call__(self, steps: Steps) -> Inputs:
        parts: dict[str, list[Tensor]] = {}
        for leaf in self.leaves:
            x = self.raw(steps, leaf)
            if leaf in self._normalized:
                x = tf.reshape(self._normalizer(leaf, x)(flatten(x)), [-1, *x.shape[1:]])
            if leaf.kind == "present":
                x = self._present(steps, leaf)
            elif leaf.sequence is not None:
                x = tf.reshape(x, [-1, leaf.shape[0], x.shape[-1]])
                x *= self._present(steps, leaf)[..., None]
            parts.setdefault(leaf.input_name, []).append(x)
        return Inputs({name: tf.concat(values, -1) for name, values in parts.items()})

    def raw(self, steps: Steps, leaf: Leaf) -> Tensor:
        """Before it is normalized. Each item of a set is a row."""
        x = rows_of(steps.observation[leaf.name("observation")])
        if leaf.sequence is not None:
            return as_vector(leaf.item, rows_of(x[..., -1:]))
        return as_image(leaf, x) if leaf in self.images else as_vector(leaf, x)

    def moments(self, steps: Steps) -> dict[str, Moments]:
        """What each normalizer needs to take in these rows."""
        valid, found = tf.cast(rows_of(steps.valid), tf.float32), {}
        for leaf in self._normalized:
            weight = valid if leaf.sequence is None else valid[:, None] * self._present(steps, leaf)
            name = leaf.name("normalizer")
            found[name] = self.normalizers[name].moments(self.raw(steps, leaf), weight)
        return found

    def _present(self, steps: Steps, leaf: Leaf) -> Tensor:
        name = dotted(("observation", *(leaf.sequence or ()), "present"))
        return rows_of(steps.observation[name])[..., -1]

    def _normalizer(self, leaf: Leaf, x: Tensor) -> Normalizer:
        name, kind = leaf.name("normalizer"), ImageNormalizer if leaf in self.images else Normalizer
        if name not in self.normalizers:
            self.normalizers[name] = kind(flatten(x).shape[-1])
        return self.normalizers[name]
