"""How a config differs from the one that a run was trained with."""

import contextlib
import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from r2d2.config.schema import schema, unrelated_keys
from r2d2.config.secrets import variable_fingerprints, without_secrets
from r2d2.config.settings import Config, by_dotted_key
from r2d2.config.variables import as_written, expanded
from r2d2.envs.registry import modules_of
from r2d2.errors import InputError
from r2d2.run.start.own_modules import own_modules
from r2d2.storage import checkpoints

# In a checkpoint: the SHA-256 of each of the simulator's files, and its variables' fingerprints.
SOURCES = "sources.json"

Digests = dict[str, str | None]
Changes = dict[str, tuple[Any, Any]]  # The old and the new value of each setting that differs.


def simulator_digests(config: Config, rule: str = "scored") -> Digests:
    """Of what the settings with this rule name."""
    now, known = _flat(config.portable()), schema(type(config.agent))
    named = {key: x for key, x in now.items() if known[key].rules.get(rule)}
    files = {file: _digest(file) for file in map(_file, _texts(as_written(named))) if file}
    for name, path in own_modules(modules_of(config.env)).items():
        if str(path) not in map(expanded, files):
            files[f"the module {name}"] = _digest(str(path))
    return files | variable_fingerprints(named, config.env.host_variables)


def variables_of(config: Config) -> dict[str, str]:
    """The fingerprints of those in settings that affect what is learned."""
    now = _flat(config.portable())
    related = {key: x for key, x in now.items() if key not in unrelated_keys()}
    return variable_fingerprints(related, config.env.host_variables)


def changes(checkpoint: checkpoints.Checkpoint, config: Config) -> Changes:
    return changes_from(
        checkpoints.stored_settings(checkpoint), config, _stored_digests(checkpoint)
    )


def changes_from(trained: dict[str, Any], config: Config, digests: Digests) -> Changes:
    """A file that has moved is the same, and so is a secret that a mirror has left out."""

    def same(old: Any, new: Any) -> bool:
        if isinstance(old, dict) and isinstance(new, dict) and old != new:
            return same(list(old.items()), list(new.items()))
        if isinstance(old, list | tuple) and isinstance(new, list | tuple):
            return len(old) == len(new) and all(map(same, old, new))
        if old == new or not (_file(old) and _file(new) and Path(old).name == Path(new).name):
            return bool(old == new)
        was = digests.get(_file(old)) or _digest(_file(old))
        return was in (None, _digest(_file(new)))

    stored, hidden = _flat(trained), _flat(without_secrets(config.to_dict()))
    pairs = {key: (stored.get(key, x), x) for key, x in _flat(config.to_dict()).items()}
    return {
        k: (old, new)
        for k, (old, new) in pairs.items()
        if not (same(old, new) or same(old, hidden[k]))
    }


def rescored_by(checkpoint: checkpoints.Checkpoint, config: Config) -> list[str]:
    """The settings, files and variables whose change makes the checkpoint's scores void."""
    return _causes(checkpoint, config, changes(checkpoint, config), "scored")


def new_problem_by(checkpoint: checkpoints.Checkpoint, config: Config) -> list[str]:
    """Those that make its experience that of another problem. A task's share does not."""
    found = changes(checkpoint, config)
    old, new = found.get("env.tasks", ({}, {}))
    if _simulators(old) == _simulators(new):
        found.pop("env.tasks", None)
    return _causes(checkpoint, config, found, "problem")


def _causes(
    checkpoint: checkpoints.Checkpoint, config: Config, found: Changes, rule: str
) -> list[str]:
    known, before = schema(type(config.agent)), _stored_digests(checkpoint)
    keys = [key for key in found if known[key].rules.get(rule)]
    return keys + [k for k, x in simulator_digests(config, rule).items() if before.get(k, x) != x]


def _simulators(tasks: dict[str, dict[str, Any]]) -> list[Any]:
    return [(task.get("id"), task.get("kwargs")) for task in tasks.values()]


def _stored_digests(checkpoint: checkpoints.Checkpoint) -> Digests:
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
