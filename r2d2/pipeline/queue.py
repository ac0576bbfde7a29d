"""The TensorFlow queue between the reader and the mix."""

import tensorflow as tf

from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays


class Closed(Exception):
    """The queue was closed while a thread waited on it."""


class SegmentQueue:
    """Its ops run eagerly, so that a wait blocks the caller and none of TensorFlow's threads."""

    def __init__(
        self, spec: SegmentSpec, kind: str, capacity: int, reserve: int, seed: int
    ) -> None:
        """`reserve` segments stay in a shuffle queue, to be mixed with those that come next."""
        fields = spec.fields()
        self.capacity, self.reserve, self._names = capacity, reserve, list(fields)
        self._dtypes = [tf.as_dtype(field.dtype) for field in fields.values()]
        shapes = [field.shape for field in fields.values()]
        with tf.device("CPU:0"):
            if kind == "fifo":
                self._queue = tf.queue.FIFOQueue(capacity, self._dtypes, shapes)
            else:
                self._queue = tf.queue.RandomShuffleQueue(
                    capacity, reserve, self._dtypes, shapes, seed=seed
                )

    def put(self, segments: Arrays) -> None:
        try:
            with tf.device("CPU:0"):
                tf.raw_ops.QueueEnqueueManyV2(
                    handle=self._queue.queue_ref,
                    components=[segments[name] for name in self._names],
                )
        except tf.errors.CancelledError:
            raise Closed from None

    def take(self, count: int) -> Arrays:
        try:
            with tf.device("CPU:0"):
                values = tf.raw_ops.QueueDequeueManyV2(
                    handle=self._queue.queue_ref, n=count, component_types=self._dtypes
                )
        except tf.errors.OutOfRangeError:
            raise Closed from None
        return {name: value.numpy() for name, value in zip(self._names, values, strict=True)}

    def __len__(self) -> int:
        return int(self._queue.size())

    def close(self) -> None:
        self._queue.close(cancel_pending_enqueues=True)
