"""Turns raw rows into what a network reads. Acting and learning share every function here."""

import math

import numpy as np
import tensorflow as tf

from r2d2.config.environment import EnvSettings
from r2d2.data.batch import Tensor
from r2d2.data.codec import continuous_bounds, real_options
from r2d2.data.spec import EnvSpec, Leaf
from r2d2.networks.choices import for_each_choice, one_hot, runs_of

_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)


def shaped_reward(reward: Tensor, settings: EnvSettings) -> Tensor:
    reward, limit = reward * settings.reward_scale, settings.reward_clip
    return tf.clip_by_value(reward, -limit, limit) if limit else reward


def allowed_options(env: EnvSpec, rows: dict[str, Tensor]) -> Tensor:
    """A mask to apply. One that allows nothing, as final rows' often do, allows everything."""
    if not env.choices:
        return None
    mask = rows.get("mask")
    if env.picked and (flags := env.picked.name("observation")) in rows:
        present = tf.expand_dims(rows[flags] > 0.5, -2)
        mask = present if mask is None else mask & present
    real = tf.constant(real_options(env))
    if mask is None:
        return real
    return mask | (real & ~for_each_choice(env, _any_option, mask))


def _any_option(mask: Tensor) -> Tensor:
    return tf.reduce_any(mask, -1, keepdims=True) | tf.zeros_like(mask)


def flatten(x: Tensor) -> Tensor:
    return tf.reshape(x, [-1, math.prod(x.shape[1:])])


def rows_of(x: Tensor) -> Tensor:
    """Folds time into the batch, so that all but the core run once for a whole segment."""
    return tf.reshape(x, [-1, *x.shape[2:]])


def as_vector(leaf: Leaf, x: Tensor) -> Tensor:
    """`float32[rows, features]` from `[rows, *leaf.shape, frames]`."""
    if leaf.kind == "discrete":
        low, high = leaf.bounds()
        index = tf.reshape(tf.cast(x, tf.int32), [-1, leaf.size, x.shape[-1]])
        index, sizes = index - low.astype(np.int32)[:, None], (high - low + 1).astype(int).tolist()
        runs = [(leaf.size, max(sizes))] if leaf.axes is None else runs_of(sizes)
        parts = zip(tf.split(index, [count for count, _ in runs], 1), runs, strict=True)
        return tf.concat([flatten(tf.one_hot(part, size)) for part, (_, size) in parts], -1)
    return flatten(_numbers(leaf, x))


def as_image(leaf: Leaf, x: Tensor) -> Tensor:
    """`float32[rows, height, width, channels]` from `[rows, *leaf.shape, frames]`."""
    axes = f"r{leaf.picture_axes}f"
    if not axes.startswith("rhw"):
        x = tf.transpose(x, [axes.index(axis) for axis in "rhwcsf" if axis in axes])
    x = _numbers(leaf, x)
    return tf.reshape(x, [-1, *x.shape[1:3], math.prod(x.shape[3:])])


def side(leaf: Leaf) -> int:
    """An image's shorter side."""
    return min(leaf.shape[leaf.picture_axes.index(axis)] for axis in "hw")


def in_bits(leaf: Leaf) -> bool:
    """The bytes of a small grid are usually codes for objects, not brightness. Bits serve both."""
    return leaf.kind == "text" or (leaf.is_image and leaf.dtype == "uint8" and side(leaf) <= 20)


def _numbers(leaf: Leaf, x: Tensor) -> Tensor:
    if in_bits(leaf):
        return tf.gather(_BITS, tf.cast(x, tf.int32))
    largest = max(map(abs, leaf.low + leaf.high))
    whole = np.dtype(leaf.dtype).kind in "iu"
    x = tf.cast(x, tf.float32)
    return x * (1 / largest) if (whole or leaf.axes) and 1 < largest <= 65_535 else x


def action_features(env: EnvSpec, action: dict[str, Tensor], first: Tensor) -> Tensor:
    """`float32[rows, features]` of the previous action: all zeros on an episode's first row."""
    features = []
    if "discrete" in action:
        features.append(flatten(one_hot(env, action["discrete"])))
    if "continuous" in action:
        low, high = continuous_bounds(env)
        features.append(tf.minimum(tf.maximum(action["continuous"], low), high))
    return tf.concat(features, -1) * (1 - tf.cast(first, tf.float32))[:, None]
