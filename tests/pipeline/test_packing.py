import numpy as np
import pytest
import tensorflow as tf

from r2d2.data.packing import Packing
from r2d2.data.spec import Field

KINDS = ["bool", "uint8", "float32", "int8", "int64", "uint16", "float64", "int32", "float16"]
FIELDS = {kind: Field((3, 1 + place), kind) for place, kind in enumerate(KINDS)}
FIELDS |= {"empty": Field((3, 0), "float32"), "one": Field((), "int64")}
FIELDS["large"] = Field((3, 100), "float32")


def arrays_of(*leading):
    random = np.random.default_rng(0)
    return {
        name: random.integers(0, 3, (*leading, *f.shape)).astype(f.dtype, order="F")
        for name, f in FIELDS.items()
    }


@pytest.mark.parametrize("xla", [False, True])
def test_every_kind_comes_back_on_the_host_and_on_the_device(xla):
    packing, many, one = Packing(FIELDS, 1000), arrays_of(5), arrays_of()
    assert len(packing.parts) == 2
    np.testing.assert_equal(packing.unpack([*map(tf.constant, packing.pack(many, 5))]), many)
    tensors = tf.function(packing.unpack_on_device, jit_compile=xla)(packing.pack(one))
    for name, array in one.items():
        np.testing.assert_array_equal(tensors[name].numpy(), array, strict=True)
