"""A run's files as its mirror gets them: without the secrets that its config spells out."""

import json
import zlib
from pathlib import Path
from typing import Any

from r2d2.config import layers, yaml_reader
from r2d2.config.secrets import without_secrets
from r2d2.config.shareable import HIDDEN
from r2d2.config.stored import read_stored
from r2d2.storage import checkpoints

_CONFIG, _STARTS = "config.yaml", "starts.json"


def cleaned(name: str, data: bytes) -> bytes:
    """`name` is a path in the run. Only two kinds of file hold settings as they were typed."""
    if name == _STARTS:
        starts = json.loads(data)
        clean = [x | {"overrides": _overrides(x.get("overrides", []))} for x in starts]
        return data if clean == starts else json.dumps(clean, indent=2).encode()
    if Path(name).name != _CONFIG:
        return data
    tree = read_stored(data.decode())
    hidden = without_secrets(tree)
    return data if hidden == tree else yaml_reader.dump(hidden).encode()


def cleaned_checkpoint(folder: Path) -> dict[str, bytes]:
    """The files that differ from the checkpoint's own."""
    own = (folder / _CONFIG).read_bytes()
    config = cleaned(_CONFIG, own)
    if config == own:
        return {}
    manifest = json.loads((folder / checkpoints.MANIFEST).read_text())
    manifest["crc32"][_CONFIG] = zlib.crc32(config)
    return {_CONFIG: config, checkpoints.MANIFEST: json.dumps(manifest).encode()}


def _overrides(overrides: Any) -> Any:
    if isinstance(overrides, dict):
        return {key: HIDDEN if _holds_one({key: x}) else x for key, x in overrides.items()}
    if isinstance(overrides, str):
        return f"{overrides.partition('=')[0]}={HIDDEN}" if _holds_one(overrides) else overrides
    return list(map(_overrides, overrides))


def _holds_one(override: Any) -> bool:
    entries = layers.from_overrides(override, [])
    return any(without_secrets(x.value, tuple(x.key.split("."))) != x.value for x in entries)
