"""Joins a batch's small arrays into one, as TensorFlow's cost is for each tensor that it moves."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor, Tensors
from r2d2.data.spec import Arrays, Field

_ALIGNMENT = 64  # TensorFlow copies an array that does not start at a multiple of this.


def _aligned(array: np.ndarray) -> np.ndarray:
    if array.flags.c_contiguous and not array.ctypes.data % _ALIGNMENT:
        return array
    room = np.empty(array.nbytes + _ALIGNMENT, np.uint8)
    start = -room.ctypes.data % _ALIGNMENT
    copy = room[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def from_bytes(piece: Tensor, field: Field) -> Tensor:
    width = np.dtype(field.dtype).itemsize
    piece = tf.reshape(piece, [*field.shape, *[width] * (width > 1)])
    return tf.cast(piece, tf.bool) if field.dtype == "bool" else tf.bitcast(piece, field.dtype)


class Packing:
    """The parts are one of bytes, and each field above `most_bytes`, which would cost a copy."""

    def __init__(self, fields: dict[str, Field], most_bytes: int) -> None:
        self._small = {name: field for name, field in fields.items() if field.nbytes <= most_bytes}
        self._large = [name for name in fields if name not in self._small]
        self._record = np.dtype([(name, f.dtype, f.shape) for name, f in self._small.items()])
        self.parts = [
            Field((self._record.itemsize,), "uint8"),
            *map(fields.__getitem__, self._large),
        ]
        self.dtypes = [tf.as_dtype(part.dtype) for part in self.parts]

    def pack(self, arrays: Arrays, *leading: int) -> list[np.ndarray]:
        """Each array has the axes `leading` before its field's own."""
        packed = np.empty((*leading, self._record.itemsize), np.uint8)
        records = packed.view(self._record)[..., 0]
        for name in self._small:
            records[name] = arrays[name]
        return [packed, *(_aligned(arrays[name]) for name in self._large)]

    def unpack(self, parts: Sequence[Tensor]) -> Arrays:
        """Read-only views of the tensors."""
        packed, *large = (np.asarray(memoryview(part)) for part in parts)
        records = packed.view(self._record)[..., 0]
        return {k: records[k] for k in self._small} | dict(zip(self._large, large, strict=True))

    def unpack_on_device(self, parts: Sequence[Tensor]) -> Tensors:
        """For parts without leading axes."""
        packed, *large = parts
        tensors = dict(zip(self._large, large, strict=True))
        pieces = tf.split(packed, [field.nbytes for field in self._small.values()])
        tensors.update(zip(self._small, map(from_bytes, pieces, self._small.values()), strict=True))
        return tensors

    def pack_on_device(self, tensors: Tensors) -> Tensor:
        """The part of bytes."""
        own = [tensors[name] for name in self._small]
        own = [(tf.cast if x.dtype == tf.bool else tf.bitcast)(x, tf.uint8) for x in own]
        return tf.concat([tf.reshape(x, [-1]) for x in own], 0)
