"""Torsos: each takes the shape of one input and gives a Keras model from it to a vector."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from r2d2.devices.device import repeats_on_gpu
from r2d2.networks.normalizer import Standardized

Shape = tuple[int, ...]


@contextlib.contextmanager
def computing_in(precision: str) -> Iterator[None]:
    """Layers made here compute in this precision. Their weights stay float32."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(precision if precision == "float32" else f"mixed_{precision}")
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def relu(layer: Any, *args: Any, **kwargs: Any) -> Any:
    return layer(*args, activation="relu", kernel_initializer="he_uniform", **kwargs)


def dense(width: int, norm: bool) -> list[layers.Layer]:
    """A hidden layer. With `norm`, no unit can grow without bound, and they cannot all die."""
    if not norm:
        return [relu(layers.Dense, width)]
    # Without biases, an input and its double would be normalized to the same features.
    bias = keras.initializers.RandomUniform(-1, 1)
    linear = layers.Dense(width, kernel_initializer="he_uniform", bias_initializer=bias)
    return [linear, Standardized(), layers.ReLU()]


def mlp(shape: Shape, hidden: Sequence[int], norm: bool = False) -> keras.Model:
    stack = [layer for width in hidden for layer in dense(width, norm)]
    return keras.Sequential([keras.Input(shape), layers.Flatten(), *stack])


def conv(shape: Shape, norm: bool = False) -> keras.Model:
    """For small grids, as in MinAtar (Young and Tian 2019)."""
    stack = [relu(layers.Conv2D, 16, 3), layers.Flatten(), *dense(128, norm)]
    return keras.Sequential([keras.Input(shape), *stack])


def pooled(shape: Shape, norm: bool = False) -> keras.Model:
    """For small grids. What it learns about a pattern in one place holds in every other.

    Pooling forgets where a pattern was, so a second branch reads each cell in its place.
    """
    image = keras.Input(shape)
    cells = relu(layers.Conv2D, 16, 3, padding="same")(image)
    patterns = layers.Conv2D(32, 3, padding="same", kernel_initializer="he_uniform")(cells)
    anywhere = _chained([layers.GlobalMaxPooling2D(), layers.ReLU(), *dense(128, norm)], patterns)
    in_place = _chained([layers.Flatten(), *dense(64, norm)], cells)
    return keras.Model(image, layers.Concatenate()([anywhere, in_place]))


def _chained(stack: Sequence[layers.Layer], x: Any) -> Any:
    for layer in stack:
        x = layer(x)
    return x


def small(shape: Shape, norm: bool = False, width: int = 256) -> keras.Model:
    """For a CPU. On 42 × 42 pixels it does a tenth of the arithmetic that `dqn` does on 84 × 84."""
    stack = [relu(layers.Conv2D, *sizes) for sizes in ((16, 6, 3), (32, 3, 2))]
    return keras.Sequential([keras.Input(shape), *stack, layers.Flatten(), *dense(width, norm)])


def tiny(shape: Shape, norm: bool = False) -> keras.Model:
    """`small` with half the features. Muon's work grows with the square of their number."""
    return small(shape, norm, 128)


def dqn(shape: Shape, norm: bool = False) -> keras.Model:
    """Mnih et al. 2015."""
    stack = [relu(layers.Conv2D, *sizes) for sizes in ((32, 8, 4), (64, 4, 2), (64, 3, 1))]
    return keras.Sequential([keras.Input(shape), *stack, layers.Flatten(), *dense(512, norm)])


class _MaxPooling(layers.MaxPooling2D):
    """On a GPU, TensorFlow's own has no gradient that repeats its bits, as a serial run must."""

    def call(self, inputs: Any) -> Any:
        return _max_of_windows(inputs) if repeats_on_gpu() else super().call(inputs)


def _max_of_windows(images: Any) -> Any:
    """Pooling of 3 × 3 with a stride of 2, padded as TensorFlow's "same" is."""
    _, height, width, _ = images.shape
    padding = [[0, 0], [height % 2, 1], [width % 2, 1], [0, 0]]
    padded = tf.pad(images, padding, constant_values=images.dtype.min)
    corners = itertools.product(range(3), repeat=2)
    windows = (padded[:, y : y + height : 2, x : x + width : 2] for y, x in corners)
    return functools.reduce(tf.maximum, windows)


def resnet(shape: Shape, norm: bool = False) -> keras.Model:
    """The deep network of Espeholt et al. 2018."""
    x = image = keras.Input(shape)
    for channels in (16, 32, 32):
        x = layers.Conv2D(channels, 3, padding="same")(x)
        x = _MaxPooling(3, 2, padding="same")(x)
        for _ in range(2):
            branch = layers.Conv2D(channels, 3, padding="same", activation="relu")(layers.ReLU()(x))
            x = x + layers.Conv2D(channels, 3, padding="same")(branch)
    return keras.Model(image, _chained([layers.ReLU(), layers.Flatten(), *dense(256, norm)], x))


IMAGE_TORSOS: dict[str, Callable[[Shape, bool], keras.Model]] = {
    "conv": conv,
    "pooled": pooled,
    "tiny": tiny,
    "small": small,
    "dqn": dqn,
    "resnet": resnet,
}
DQN_LEAST_SIDE = 36
LEAST_SIDES = {"tiny": 12, "small": 12, "dqn": DQN_LEAST_SIDE}
