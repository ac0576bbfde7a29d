"""Holds batches on the training device, so that their copy overlaps the step before."""

import uuid

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensors
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays
from r2d2.pipeline.mixer import Mixed
from r2d2.pipeline.split import split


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
        self._specs = {k: tf.TensorSpec(x.shape, x.dtype) for k, x in example.items()}
        self._dtypes = [spec.dtype for spec in self._specs.values()]

    def arrays(self, mixed: Mixed) -> Arrays:
        extra = {"key": mixed.keys, "weight": mixed.weights, "source": mixed.sources}
        return split(mixed.segments, self.spec) | extra

    def stage(self, mixed: Mixed) -> None:
        self.latest = mixed
        with tf.device(self.device):
            values = [np.ascontiguousarray(array) for array in self.arrays(mixed).values()]
            tf.raw_ops.Stage(values=values, shared_name=self._name)

    def unstage(self) -> Tensors:
        with tf.device(self.device):
            values = tf.raw_ops.Unstage(dtypes=self._dtypes, shared_name=self._name)
            specs = zip(self._specs.items(), values, strict=True)
            return {name: tf.ensure_shape(value, spec.shape) for (name, spec), value in specs}

    def clear(self) -> None:
        with tf.device(self.device):
            tf.raw_ops.StageClear(dtypes=self._dtypes, shared_name=self._name)
