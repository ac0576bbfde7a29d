"""Stores nested lists and mappings with arrays in them, as JSON and an `.npz`."""

import io
import json
from typing import Any

import numpy as np


def to_files(name: str, tree: Any) -> dict[str, bytes]:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        key = str(len(arrays))
        arrays[key] = array
        return {"array": key}

    text, packed = json.dumps(tree, default=set_aside), io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    return {f"{name}.json": text.encode(), f"{name}.npz": packed.getvalue()}


def from_files(name: str, files: dict[str, bytes]) -> Any:
    with np.load(io.BytesIO(files[f"{name}.npz"]), allow_pickle=False) as arrays:
        return json.loads(
            files[f"{name}.json"],
            object_hook=lambda item: arrays[item["array"]] if list(item) == ["array"] else item,
        )
