"""Losses that train nothing: first priorities for replay, and validation."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor, Tensors
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays
from r2d2.learner.state import LearnerState
from r2d2.losses.statistics import priority
from r2d2.pipeline.split import split
from r2d2.replay.store import ReplayBuffer

VALIDATION_BATCHES = 8


def _signature(spec: SegmentSpec) -> Tensors:
    example = split({name: field.zeros(1) for name, field in spec.fields().items()}, spec)
    specs = {k: tf.TensorSpec([len(x), None, *x.shape[2:]], x.dtype) for k, x in example.items()}
    return specs | {"state": tf.TensorSpec([None, spec.state_size])}


def first_priorities(
    state: LearnerState, spec: SegmentSpec
) -> Callable[[Arrays], np.ndarray | None]:
    """Runs on the CPU, in the thread that fills replay. It is never given the observations."""
    specs = _signature(spec)
    names = [name for name in specs if "/observation" not in name and "burn_in/" not in name]

    @tf.function(autograph=False)
    def function(*values: Tensor) -> Tensor:
        with tf.device("CPU:0"):
            given = dict(zip(names, values, strict=True))
            size = tf.shape(given["state"])[0]
            for name in specs.keys() - given.keys():  # Pruned, as nothing reads them.
                shape = [size if n is None else n for n in specs[name].shape]
                given[name] = tf.zeros(shape, specs[name].dtype)
            batch = state.batch(given, spec)
            error = state.agent.first_error(batch)
            return None if error is None else priority(error, batch.trained, state.eta)

    concrete = function.get_concrete_function(*(specs[name] for name in names))
    if concrete.structured_outputs is None:
        return lambda segments: None

    def run(segments: Arrays) -> np.ndarray:
        arrays = split(segments, spec)
        with tf.device("CPU:0"):
            return concrete(*(tf.constant(arrays[name]) for name in names)).numpy()

    return run


def validation(
    state: LearnerState, held_out: ReplayBuffer | None, batch_size: int
) -> Callable[[], dict[str, float]]:
    """The mean loss on a fixed set of held-out segments, spread evenly over them all."""
    if held_out is None:
        return dict
    spec, size = held_out.spec, min(len(held_out), VALIDATION_BATCHES * batch_size)
    keys = np.arange(size) * len(held_out) // size

    @tf.function(input_signature=[_signature(spec)], autograph=False)
    def function(tensors: Tensors) -> Tensor:
        batch = state.batch(tensors, spec)
        states, targets = state.prepare(batch)
        loss = state.agent.loss(batch._replace(targets=targets), states)
        return tf.reduce_sum(loss.per_step * batch.trained), tf.reduce_sum(batch.trained)

    def run() -> dict[str, float]:
        chunks = np.array_split(keys, -(-size // batch_size))
        total, steps = np.sum([function(split(held_out.get(chunk), spec)) for chunk in chunks], 0)
        return {"validation/loss": float(total / steps)}

    return run
