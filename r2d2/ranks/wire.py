"""Values as plain data, for other ranks: JSON and arrays. Reading them runs no code."""

import dataclasses
import io
import json
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.errors import InputError

_SIZE = struct.Struct("<q")
_COLLECTIONS: dict[str, Any] = {kind.__name__: kind for kind in (list, tuple, set)}
_records: dict[str, type] = {}


def allow(*kinds: type) -> None:
    """Lets instances of these named tuples, dataclasses or strings with attributes be sent."""
    _records.update({f"{kind.__module__}.{kind.__name__}": kind for kind in kinds})


def encode(value: Any) -> bytes:
    arrays = io.BytesIO()

    def each(items: Iterable[Any]) -> list[Any]:
        return list(map(tagged, items))

    def tagged(x: Any) -> Any:
        name = f"{type(x).__module__}.{type(x).__name__}"
        if name in _records:
            if isinstance(x, str):
                return [name, [str(x), vars(x)]]
            parts = (
                x if isinstance(x, tuple) else [getattr(x, f.name) for f in dataclasses.fields(x)]
            )
            return [name, each(parts)]
        if isinstance(x, np.generic):
            return x.item()
        if x is None or isinstance(x, bool | int | float | str):
            return x
        if isinstance(x, bytes | np.ndarray):
            raw = isinstance(x, bytes)
            np.save(arrays, np.frombuffer(x, np.uint8) if raw else x, allow_pickle=False)
            return ["bytes" if raw else "array", None]
        if isinstance(x, dict):
            return ["dict", each(x.items())]
        if isinstance(x, Path | InputError):
            return ["path" if isinstance(x, Path) else "error", str(x)]
        if type(x) in _COLLECTIONS.values():
            return [type(x).__name__, each(x)]
        raise TypeError(f"{name} cannot be sent to other ranks")

    text = json.dumps(tagged(value)).encode()
    return b"".join([_SIZE.pack(len(text)), text, arrays.getbuffer()])


def decode(data: bytes) -> Any:
    stream = io.BytesIO(data)
    tree = json.loads(stream.read(*_SIZE.unpack(stream.read(_SIZE.size))))

    def built(node: Any) -> Any:
        if not isinstance(node, list):
            return node
        tag, content = node
        if tag in ("array", "bytes"):
            array = np.load(stream, allow_pickle=False)
            return array.tobytes() if tag == "bytes" else array
        if tag in ("path", "error"):
            return Path(content) if tag == "path" else InputError(content)
        if tag in _records and issubclass(_records[tag], str):
            text = _records[tag](content[0])
            vars(text).update(content[1])
            return text
        items = list(map(built, content))
        return (
            _records[tag](*items)
            if tag in _records
            else (_COLLECTIONS | {"dict": dict})[tag](items)
        )

    return built(tree)
