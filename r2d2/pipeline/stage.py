"""Holds batches on the training device, so that their copy overlaps the step before."""

import uuid
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor, Tensors
from r2d2.data.packing import Packing, from_bytes
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays, Field
from r2d2.pipeline.mixer import DEMO, Mixed
from r2d2.pipeline.split import split

_NEVER_OLD = 2**62
_PACKED_BYTES = 2**18


class Stager:
    """The area has no capacity of its own, and is only unstaged when a batch is known to be there.

    An op that waited in it would hold one of TensorFlow's threads, and could not be interrupted.
    """

    def __init__(
        self, spec: SegmentSpec, batch_size: int, device: str, one_copy: bool = False
    ) -> None:
        """`one_copy` is for a device with memory of its own."""
        self.spec, self.batch_size, self.device = spec, batch_size, device
        self._name = f"batches_{uuid.uuid4().hex}"
        blank = {name: field.zeros(batch_size) for name, field in spec.fields().items()}
        self.latest = Mixed.of(blank)
        example = self.arrays(self.latest)
        fields = {name: Field(x.shape, x.dtype.name) for name, x in example.items()}
        self.packing, self._stage = Packing(fields, _PACKED_BYTES), self._stage_parts
        self.parts = self.packing.parts  # As they are staged.
        if one_copy:
            self.parts = [Field((sum(part.nbytes for part in self.parts),), "uint8")]
            specs = [tf.TensorSpec([part.nbytes], tf.uint8) for part in self.packing.parts]
            traced = tf.function(self._stage_joined, autograph=False).get_concrete_function(*specs)
            self._stage = lambda parts: _call_on_host(traced, parts)
        self._dtypes = [tf.as_dtype(part.dtype) for part in self.parts]

    def arrays(self, mixed: Mixed) -> Arrays:
        segments = mixed.segments
        extra = {"weight": mixed.weights, "source": mixed.sources, "unseen": mixed.unseen}
        from_file = (mixed.sources == DEMO) | (segments["stream"] < 0)
        extra["version"] = np.where(from_file, _NEVER_OLD, segments["version"])
        return split(segments, self.spec) | extra

    def stage(self, mixed: Mixed) -> None:
        self.latest = mixed
        self._stage(self.packing.pack(self.arrays(mixed)))

    def _stage_parts(self, parts: list[Any]) -> None:
        with tf.device(self.device):
            tf.raw_ops.Stage(values=parts, shared_name=self._name)

    def _stage_joined(self, *parts: Tensor) -> None:
        """Unlike an eager copy, one in a graph is from pinned memory and leaves Python free."""
        with tf.device("CPU:0"):
            joined = tf.concat(parts, 0) if parts[1:] else tf.raw_ops.DeepCopy(x=parts[0])
        self._stage_parts([joined])

    def unpack(self, staged: list[Tensor]) -> Tensors:
        if len(staged) < len(self.packing.parts):
            sizes = [part.nbytes for part in self.packing.parts]
            staged = list(map(from_bytes, tf.split(staged[0], sizes), self.packing.parts))
        return self.packing.unpack_on_device(staged)

    def unstage(self) -> list[Tensor]:
        """For `unpack`."""
        with tf.device(self.device):
            parts = tf.raw_ops.Unstage(dtypes=self._dtypes, shared_name=self._name)
            return [tf.ensure_shape(x, f.shape) for x, f in zip(parts, self.parts, strict=True)]

    def clear(self) -> None:
        with tf.device(self.device):
            tf.raw_ops.StageClear(dtypes=self._dtypes, shared_name=self._name)


def _call_on_host(function: Any, parts: list[np.ndarray]) -> None:
    with tf.device("CPU:0"):
        function(*(part.reshape(-1).view(np.uint8) for part in parts))
