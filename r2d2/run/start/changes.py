"""How a config differs from the one that a checkpoint was trained with."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from r2d2.config.load import schema
from r2d2.config.settings import Config, by_dotted_key
from r2d2.config.variables import expanded
from r2d2.storage import checkpoints
from r2d2.system.errors import InputError

SOURCES = "sources.json"  # In a checkpoint: the SHA-256 of each file that makes the simulator.


def simulator_digests(config: Config) -> dict[str, str | None]:
    now, known = _flat(config.to_dict()), schema(type(config.agent))
    named = _texts([x for key, x in now.items() if known[key].rules.get("scored")])
    return {file: _digest(file) for file in map(_file, named) if file}


def changes(checkpoint: checkpoints.Checkpoint, config: Config) -> dict[str, tuple[Any, Any]]:
    """The old and the new value of each setting that differs. A file that has moved is the same."""
    stored, digests = _flat(checkpoints.stored_settings(checkpoint)), _stored_digests(checkpoint)

    def same(old: Any, new: Any) -> bool:
        if isinstance(old, dict) and isinstance(new, dict) and old != new:
            return same(list(old.items()), list(new.items()))
        if isinstance(old, list | tuple) and isinstance(new, list | tuple):
            return len(old) == len(new) and all(map(same, old, new))
        if old == new or not (_file(old) and _file(new) and Path(old).name == Path(new).name):
            return bool(old == new)
        was = digests.get(_file(old)) or _digest(_file(old))
        return was in (None, _digest(_file(new)))

    pairs = {key: (stored.get(key, x), x) for key, x in _flat(config.to_dict()).items()}
    return {key: pair for key, pair in pairs.items() if not same(*pair)}


def rescored_by(checkpoint: checkpoints.Checkpoint, config: Config) -> list[str]:
    """The changed settings and edited files under which the checkpoint's scores no longer hold."""
    known, before = schema(type(config.agent)), _stored_digests(checkpoint)
    keys = [key for key in changes(checkpoint, config) if known[key].rules.get("scored")]
    return keys + [k for k, x in simulator_digests(config).items() if before.get(k, x) != x]


def _stored_digests(checkpoint: checkpoints.Checkpoint) -> dict[str, str | None]:
    return json.loads(checkpoint.files.get(SOURCES, b"{}"))  # Formats 1 and 2 have none.


def _flat(tree: dict[str, Any]) -> dict[str, Any]:
    return by_dotted_key(tree) | {"seed": tree["seed"]}


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list | tuple):
        for item in value.items() if isinstance(value, dict) else value:
            yield from _texts(item)


def _file(value: Any) -> str:
    """That of a `file.py:name`."""
    where = value.rpartition(":")[0] if isinstance(value, str) else ""
    return where if where.endswith(".py") else ""


def _digest(file: str) -> str | None:
    with contextlib.suppress(FileNotFoundError, InputError):
        return hashlib.sha256(Path(expanded(file)).read_bytes()).hexdigest()
    return None
