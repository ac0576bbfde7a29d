"""Values as plain data, for other ranks: MessagePack and arrays. Reading them runs no code."""

import dataclasses
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from r2d2.errors import InputError

# What MessagePack lacks goes as a list of a tag and parts. These build it again from the parts.
_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "set": lambda *items: set(items),
    "dict": lambda *pairs: dict(pairs),
    "int": int,
    "path": Path,
    "error": InputError,
    "array": lambda data: np.load(io.BytesIO(data), allow_pickle=False),
}


def allow(*kinds: Any) -> None:
    """Lets these named tuples and dataclasses be sent, and strings that `of` gives attributes."""
    for kind in kinds:
        _BUILDERS[_name(kind)] = kind.of if str in kind.__mro__ else kind


def encode(value: Any) -> bytes:
    return msgspec.msgpack.encode(_tagged(value))


def decode(data: bytes) -> Any:
    return _built(msgspec.msgpack.decode(data))


def _name(kind: type) -> str:
    return f"{kind.__module__}.{kind.__name__}"


def _tagged(x: Any) -> Any:
    name = _name(type(x))
    if name in _BUILDERS:
        return [name, *map(_tagged, _parts(x))]
    if isinstance(x, np.generic):
        return x.item()
    if isinstance(x, int) and x.bit_length() > 63:  # As in a generator's state.
        return ["int", str(x)]
    if x is None or isinstance(x, int | float | str | bytes):
        return x
    if isinstance(x, np.ndarray):
        np.save(file := io.BytesIO(), x, allow_pickle=False)
        return ["array", file.getvalue()]
    if isinstance(x, dict):
        return ["dict", *map(_tagged, x.items())]
    if isinstance(x, Path | InputError):
        return ["path" if isinstance(x, Path) else "error", str(x)]
    if type(x) in (list, tuple, set):
        return [type(x).__name__, *map(_tagged, x)]
    raise TypeError(f"{name} cannot be sent to other ranks")


def _parts(record: Any) -> Any:
    if isinstance(record, str):
        return str(record), *vars(record).values()
    if isinstance(record, tuple):
        return record
    return [getattr(record, field.name) for field in dataclasses.fields(record)]


def _built(node: Any) -> Any:
    if not isinstance(node, list):
        return node
    tag, *parts = node
    return _BUILDERS[tag](*map(_built, parts))
