"""Moves small values to and from the training device without making the host wait for it.

A copy in either direction queues behind all the work that the GPU has been given, and whoever
asks for it waits.
"""

import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor

T = TypeVar("T")

# More than are ever asked for at once, as a copy that starts late waits for later updates too.
_READERS = ThreadPoolExecutor(4, "device-reader")


def read_later(tensor: Tensor, then: Callable[[np.ndarray], T]) -> Future[T]:
    """Returns when another thread is about to ask for the copy, ahead of the caller's next op."""
    asking = threading.Event()

    def read() -> T:
        asking.set()
        return then(tensor.numpy())

    result = _READERS.submit(read)
    asking.wait()
    return result


def read_now(tensor: Tensor, then: Callable[[np.ndarray], T]) -> Future[T]:
    result: Future[T] = Future()
    result.set_result(then(tensor.numpy()))
    return result


def assign(variable: Any, value: float) -> None:
    """Sets a scalar. Range takes its bounds as a kernel's arguments, so a GPU gets no copy."""
    if "GPU" not in variable.device:
        tensor = tf.constant(value, tf.float32)
    else:
        step = abs(value) + 1
        with tf.device("CPU:0"):
            bounds = [tf.constant(x, tf.float32) for x in (value, value + step / 2, step)]
        with tf.device(variable.device):
            one = tf.raw_ops.Range(start=bounds[0], limit=bounds[1], delta=bounds[2])
            tensor = tf.raw_ops.Squeeze(input=one)
    tf.raw_ops.AssignVariableOp(resource=variable.handle, value=tensor)
