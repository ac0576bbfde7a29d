"""Holds batches on the training device, so that their copy overlaps the step before."""

import uuid

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays, Field
from r2d2.pipeline.mixer import DEMO, Mixed
from r2d2.pipeline.packing import Packing
from r2d2.pipeline.split import split

_NEVER_OLD = 2**62
_PACKED_BYTES = 2**18


class Stager:
    """The area has no capacity of its own, and is only unstaged when a batch is known to be there.

    An op that waited in it would hold one of TensorFlow's threads, and could not be interrupted.
    """

    def __init__(self, spec: SegmentSpec, batch_size: int, device: str) -> None:
        self.spec, self.batch_size, self.device = spec, batch_size, device
        self._name = f"batches_{uuid.uuid4().hex}"
        blank = {name: field.zeros(batch_size) for name, field in spec.fields().items()}
        self.latest = Mixed.of(blank)
        example = self.arrays(self.latest)
        fields = {name: Field(x.shape, x.dtype.name) for name, x in example.items()}
        self.packing = Packing(fields, _PACKED_BYTES)

    def arrays(self, mixed: Mixed) -> Arrays:
        segments = mixed.segments
        extra = {"weight": mixed.weights, "source": mixed.sources}
        from_file = (mixed.sources == DEMO) | (segments["stream"] < 0)
        extra["version"] = np.where(from_file, _NEVER_OLD, segments["version"])
        return split(segments, self.spec) | extra

    def stage(self, mixed: Mixed) -> None:
        self.latest = mixed
        with tf.device(self.device):
            tf.raw_ops.Stage(values=self.packing.pack(self.arrays(mixed)), shared_name=self._name)

    def unstage(self) -> list[Tensor]:
        """For `packing.unpack_on_device`."""
        with tf.device(self.device):
            parts = tf.raw_ops.Unstage(dtypes=self.packing.dtypes, shared_name=self._name)
            return [
                tf.ensure_shape(x, f.shape) for x, f in zip(parts, self.packing.parts, strict=True)
            ]

    def clear(self) -> None:
        with tf.device(self.device):
            tf.raw_ops.StageClear(dtypes=self.packing.dtypes, shared_name=self._name)
