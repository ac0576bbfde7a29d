"""Works on each discrete choice of `[..., *env.options]`, whether padded or end to end."""

import itertools
from collections.abc import Callable, Sequence

import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.data.spec import EnvSpec


def runs_of(sizes: Sequence[int]) -> list[tuple[int, int]]:
    """The count and the size of each run of equal sizes."""
    return [(len(list(run)), size) for size, run in itertools.groupby(sizes)]


def reshaped(x: Tensor, axes: int, shape: Sequence[int]) -> Tensor:
    """With `shape` for its last `axes`. The batch is the one axis whose size may be unknown."""
    return tf.reshape(x, [*(-1 if n is None else n for n in x.shape[:-axes]), *shape])


def for_each_choice(env: EnvSpec, function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """`function` works along the last axis, and keeps the shape."""
    return _joined(env, list(map(function, _runs(env, x))))


def argmax(env: EnvSpec, x: Tensor) -> Tensor:
    """`int32[..., choices]`."""
    return tf.concat([tf.argmax(run, -1, tf.int32) for run in _runs(env, x)], -1)


def one_hot(env: EnvSpec, index: Tensor) -> Tensor:
    if env.padded:
        return tf.one_hot(index, env.options[1])
    counts, sizes = zip(*runs_of(env.choices), strict=True)
    return _joined(env, list(map(tf.one_hot, tf.split(index, counts, -1), sizes)))


def _runs(env: EnvSpec, x: Tensor) -> list[Tensor]:
    if env.padded:
        return [x]
    runs = runs_of(env.choices)
    parts = tf.split(x, [count * size for count, size in runs], -1)
    return [reshaped(part, 2, run) for part, run in zip(parts, runs, strict=True)]


def _joined(env: EnvSpec, runs: list[Tensor]) -> Tensor:
    if env.padded:
        return runs[0]
    return tf.concat([reshaped(x, 2, [1, x.shape[-2] * x.shape[-1]]) for x in runs], -1)
