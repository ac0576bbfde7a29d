"""Pickles what a simulator gives as plain data.

Its `info` may hold a lock or a native handle, and no class of its own is loaded by the actor.
"""

import io
import numbers
import pickle
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from r2d2.envs.values import to_numpy


class _Pickler(pickle.Pickler):
    def reducer_override(self, x: Any) -> Any:
        """It is not asked about Python's own numbers, texts and containers."""
        if type(x) is np.ndarray and x.dtype.kind in "biuf":  # Quicker than NumPy's own form.
            return np.ndarray, (x.shape, x.dtype.str, bytearray(x.tobytes()))
        if isinstance(x, np.integer | np.floating | np.bool_):
            return type(x), (x.item(),)
        home = str(getattr(x, "__module__", None) or type(x).__module__).partition(".")[0]
        if home in ("numpy", "r2d2") or (home == "builtins" and isinstance(x, type)):
            return NotImplemented
        if hasattr(type(x), "__array__"):
            return np.asarray, (to_numpy(x),)
        return next(
            ((to, (to(x),)) for kind, to in _PLAIN if isinstance(x, kind)), (type(None), ())
        )


_PLAIN: list[tuple[Any, Any]] = [
    (numbers.Integral, int),
    (numbers.Real | Decimal, float),
    (str, str),
    (Mapping, dict),
    (Sequence, tuple),
]


def dumps(value: Any) -> bytes:
    """Other objects become None."""
    _Pickler(file := io.BytesIO(), pickle.HIGHEST_PROTOCOL).dump(value)
    return file.getvalue()
