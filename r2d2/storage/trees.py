"""Stores nested lists and mappings with arrays in them, as JSON and an `.npz`."""

import io
import json
from typing import Any

import numpy as np

from r2d2.data.npz_files import save_arrays


def to_files(name: str, tree: Any) -> dict[str, bytes]:
    arrays: dict[str, Any] = {}

    def set_aside(array: np.ndarray) -> dict[str, str]:
        key = str(len(arrays))
        arrays[key] = array
        return {"array": key}

    text, packed = json.dumps(tree, default=set_aside), io.BytesIO()
    save_arrays(packed, arrays)
    return {f"{name}.json": text.encode(), f"{name}.npz": packed.getvalue()}


def from_files(name: str, files: dict[str, bytes]) -> Any:
    with np.load(io.BytesIO(files[f"{name}.npz"]), allow_pickle=False) as arrays:
        return json.loads(
            files[f"{name}.json"],
            object_hook=lambda item: arrays[item["array"]] if list(item) == ["array"] else item,
        )
