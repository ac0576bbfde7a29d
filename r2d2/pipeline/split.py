"""Splits segments into burn-in and sequence on the host, and makes a Batch on the device."""

import tensorflow as tf

from r2d2.config.environment import EnvSettings
from r2d2.data.batch import Batch, Steps, Tensor, Tensors
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays
from r2d2.networks.inputs import allowed_options, shaped_reward


def split(segments: Arrays, spec: SegmentSpec) -> Arrays:
    """Time-major views. Each part keeps the `history` rows before it."""
    parts = {"sequence": slice(spec.burn_in, None)}
    if spec.burn_in:
        parts["burn_in"] = slice(spec.lead)
    return {"state": segments["state"]} | {
        f"{part}/{name}": segments[name][:, rows].swapaxes(0, 1)
        for part, rows in parts.items()
        for name in spec.row_fields()
    }


def to_batch(tensors: Tensors, spec: SegmentSpec, settings: EnvSettings) -> Batch:
    burn_in = _steps(_under("burn_in/", tensors), spec, settings) if spec.burn_in else None
    sequence = _steps(_under("sequence/", tensors), spec, settings)
    return Batch(
        burn_in,
        sequence,
        tensors["state"],
        trained=tf.cast((sequence.valid & ~sequence.last)[:-1] & ~sequence.first[1:], tf.float32),
        reward=_smoothed(_under("sequence/", tensors), spec, settings)[1:],
        continues=1 - tf.cast(sequence.terminal[1:], tf.float32),
        once=tf.cast(tensors.get("unseen", True), tf.float32) * min(spec.stride / spec.length, 1),
    )


def _under(prefix: str, tensors: Tensors) -> Tensors:
    return {k.removeprefix(prefix): x for k, x in tensors.items() if k.startswith(prefix)}


def _steps(rows: Tensors, spec: SegmentSpec, settings: EnvSettings) -> Steps:
    history, env = spec.history, spec.env
    names = dict.fromkeys(leaf.name("observation") for leaf in env.observations)
    now = {name: values[history:] for name, values in rows.items()}
    return Steps(
        {name: _stack(rows[name], rows["first"], history, env.frame_stack) for name in names},
        {
            name: _zero_unless(~now["first"], values[history - 1 : -1])
            for name, values in _under("action.", rows).items()
        },
        shaped_reward(now["reward"], settings),
        now["first"],
        now["last"],
        now["terminal"],
        now["valid"],
        allowed_options(env, now),
        _under("action.", now),
        _under("extras.", now),
        _under("context.", now),
        _under("signals.", now),
    )


def _over(flags: Tensor, values: Tensor) -> Tensor:
    return flags[(..., *[None] * (values.shape.rank - 2))]


def _zero_unless(keep: Tensor, values: Tensor) -> Tensor:
    return tf.where(_over(keep, values), values, tf.zeros([], values.dtype))


def _window(first: Tensor, history: int, count: int) -> list[tuple[slice, Tensor]]:
    """For 0 to `count` - 1 rows back: those rows, and whether each is in the same episode."""
    window, same = [], tf.ones_like(first[history:])
    for age in range(count):
        rows = slice(history - age, first.shape[0] - age)
        window.append((rows, same))
        same = same & ~first[rows]
    return window


def _smoothed(rows: Tensors, spec: SegmentSpec, settings: EnvSettings) -> Tensor:
    """Each reward in equal parts over the next steps. A terminal step pays what is left."""
    reward, count = shaped_reward(rows["reward"], settings), spec.reward_smoothing
    if count == 1:
        return reward[spec.history :]
    terminal = (rows["terminal"] & rows["last"])[spec.history :]
    parts = [
        _zero_unless(same, reward[earlier]) * tf.where(terminal, (count - age) / count, 1 / count)
        for age, (earlier, same) in enumerate(_window(rows["first"], spec.history, count))
    ]
    return tf.add_n(parts)


def _stack(frames: Tensor, first: Tensor, history: int, count: int) -> Tensor:
    """Each row's last `count` frames on a new axis, with zeros for those before its episode."""
    if count == 1:
        return frames[history:, ..., None]
    window = _window(first, history, count)[::-1]
    if frames.dtype == tf.uint8 and count == 4:
        # Stacking on a last axis copies byte by byte. Four bytes built as one word are vectorized.
        words = tf.cast(frames, tf.uint32)
        terms = [
            words[rows] * _over(tf.cast(same, tf.uint32) * 256**place, words)
            for place, (rows, same) in enumerate(window)
        ]
        return tf.bitcast(terms[0] + terms[1] + terms[2] + terms[3], tf.uint8)
    return tf.stack([_zero_unless(same, frames[rows]) for rows, same in window], -1)
