"""The TensorFlow queue between the reader and the mix."""

import tensorflow as tf

from r2d2.data.packing import Packing
from r2d2.data.segment import SegmentSpec, count
from r2d2.data.spec import Arrays

_PACKED_BYTES = 2**13  # Of one segment.


class Closed(Exception):
    """The queue was closed while a thread waited on it."""


class SegmentQueue:
    """Its ops run eagerly, so that a wait blocks the caller and none of TensorFlow's threads."""

    def __init__(
        self, spec: SegmentSpec, kind: str, capacity: int, reserve: int, seed: int
    ) -> None:
        """`reserve` segments stay in a shuffle queue, to be mixed with those that come next."""
        self.capacity, self.reserve = capacity, reserve
        self._put = self._taken = 0  # Each is written by one thread.
        self._packing = packing = Packing(spec.fields(), _PACKED_BYTES)
        self._dtypes, shapes = packing.dtypes, [part.shape for part in packing.parts]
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
                    components=self._packing.pack(segments, count(segments)),
                )
        except tf.errors.CancelledError:
            raise Closed from None
        self._put += count(segments)

    def take(self, size: int) -> Arrays:
        try:
            with tf.device("CPU:0"):
                values = tf.raw_ops.QueueDequeueManyV2(
                    handle=self._queue.queue_ref, n=size, component_types=self._dtypes
                )
        except tf.errors.OutOfRangeError:
            raise Closed from None
        self._taken += size
        return self._packing.unpack(values)

    def __len__(self) -> int:
        return min(max(self._put - self._taken, 0), self.capacity)

    def close(self) -> None:
        self._queue.close(cancel_pending_enqueues=True)
