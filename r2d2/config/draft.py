"""A config while it is being read: the value of each setting so far, and where that came from."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r2d2.config.agent_base import AgentSettings
from r2d2.config.columns import read_columns
from r2d2.config.constraints import read_constraints
from r2d2.config.layers import Entry
from r2d2.config.players import read_policies
from r2d2.config.schedule import Schedule
from r2d2.config.schema import build, schema
from r2d2.config.settings import Config
from r2d2.config.tasks import read_tasks
from r2d2.config.variables import Expanded, expanded
from r2d2.config.yaml_reader import plain
from r2d2.errors import InputError, nearest
from r2d2.files.urls import checked_url, is_url
from r2d2.user_code.imports import anchor, names_code

_ON_DISK = ("demos.", "replay.")


class Draft:
    def __init__(self, agent: type[AgentSettings], entries: list[Entry]) -> None:
        """Later entries win."""
        self._agent = agent
        self.known = schema(agent)
        self.values: dict[str, Any] = {}
        self.origins: dict[str, str] = {}
        self.problems: list[str] = []
        self._written: dict[str, tuple[Any, Any]] = {}  # As in `Config`.
        for entry in entries:
            self.add(entry)
        task_ids = [task.get("id") for task in self.values.get("env.tasks", {}).values()]
        if task_ids and all(task_ids) and not self.values.get("env.id"):
            self.values["env.id"] = task_ids[0]

    def add(self, entry: Entry) -> None:
        try:
            self._read(entry)
        except InputError as error:
            self.problems.append(f"{entry.origin}: {entry.key}: {error}")
            return
        self.origins[entry.key] = entry.origin
        self._written.pop(entry.key, None)
        value = self.values.get(entry.key)
        keeps_its_variable = isinstance(value, Expanded) or entry.key != entry.setting
        if isinstance(expanded(entry.value), Expanded) and not keeps_its_variable:
            self._written[entry.key] = value, entry.value

    def change(self, key: str, change: Callable[[Any], Any]) -> None:
        """An InputError becomes a problem of that setting."""
        try:
            self.values[key] = change(self.values.get(key, self.known[key].default))
        except InputError as error:
            self.problems.append(f"{self.origins.get(key, 'override')}: {key}: {error}")

    def config(self) -> Config:
        return dataclasses.replace(build(self._agent, self.values), written=self._written)

    def _read(self, entry: Entry) -> None:
        key = entry.setting
        given = expanded(plain(entry.value))
        if key not in self.known:
            self._refuse_unknown(entry)
            return
        setting = self.known[key]
        current = self.values.get(key, setting.default)
        inner = entry.key.split(".")[key.count(".") + 1 :]
        for part in reversed(inner):
            given = {part: given}
        if isinstance(current, Schedule) and inner:
            current = dataclasses.asdict(current)
        if isinstance(current, dict) and isinstance(given, dict):
            given = merge(current, given)
        value = self._resolved(key, setting.parse(given), entry.folder)
        if "choices" in setting.rules or (key == "agent.name" and ":" not in value):
            self.values[key] = value
        else:
            self.values[key] = _remembering(value, given, entry.folder)

    def _refuse_unknown(self, entry: Entry) -> None:
        section = [name for name in self.known if name.startswith(entry.setting + ".")]
        if section and entry.value is None:
            return  # A heading with nothing under it.
        same_ending = [name for name in self.known if name.endswith("." + entry.key)]
        hint = nearest(entry.setting, section or same_ending or self.known)
        raise InputError(f"no such setting. {hint}")

    def _resolved(self, key: str, value: Any, folder: Path) -> Any:
        """With its inner parts checked, and its paths made absolute."""
        rules = self.known[key].rules
        if not value:
            return value
        if key in _READERS:
            return _READERS[key](value, folder)
        if rules.get("path") and isinstance(value, list):
            return [self._resolved(key, path, folder) for path in value]
        if rules.get("path"):
            return _placed(value, folder, may_be_remote=not key.startswith(_ON_DISK))
        return anchor(value, folder) if rules.get("imports") else value


def merge(weak: dict[str, Any], strong: dict[str, Any]) -> dict[str, Any]:
    merged = dict(weak)
    for key, value in strong.items():
        both = isinstance(value, dict) and isinstance(weak.get(key), dict)
        merged[key] = merge(weak[key], value) if both else value
    return merged


def _remembering(value: Any, given: Any, folder: Path) -> Any:
    """A path that was made absolute is still stored with its variable."""
    if isinstance(value, list) and isinstance(given, list):
        return [_remembering(*pair, folder) for pair in zip(value, given, strict=False)]
    if not (isinstance(given, Expanded) and type(value) is str):
        return value
    relative = value != given and not (is_url(given) or given.startswith(("/", "~")))
    return Expanded.of(value, f"{folder.resolve()}/{given.written}" if relative else given.written)


def _placed(path: str, folder: Path, may_be_remote: bool) -> str:
    if not is_url(path):
        return str((folder / Path(path).expanduser()).resolve())
    if not may_be_remote:
        raise InputError("must be on this host's disk. Copy it there")
    return checked_url(path)


def _agent_name(name: str, folder: Path) -> str:
    return anchor(name, folder) if ":" in name else name.lower()


def _opponent(name: str, folder: Path) -> str:
    if name.lower() in ("self", "random"):
        return name.lower()
    if names_code(name):
        return anchor(name, folder)
    return _placed(name, folder, may_be_remote=True)


def _classes(items: list[Any], folder: Path) -> list[dict[str, dict[str, Any]]]:
    return [_class_with_arguments(item, folder) for item in items]


def _class_with_arguments(item: Any, folder: Path) -> dict[str, dict[str, Any]]:
    if isinstance(item, str):
        item = {item: {}}
    if isinstance(item, dict) and len(item) == 1:
        ((name, arguments),) = item.items()
        if isinstance(arguments or {}, dict):
            return {anchor(str(name), folder): arguments or {}}
    raise InputError(f"write module:Class or {{module:Class: {{arguments}}}}, not {item!r}")


# The settings with a form of their own. Each reader also gets the folder that paths start from.
_READERS: dict[str, Callable[[Any, Path], Any]] = {
    "agent.name": _agent_name,
    "eval.against": _opponent,
    "env.wrappers": _classes,
    "learner.terms": _classes,
    "env.tasks": read_tasks,
    "constraints": lambda written, folder: read_constraints(written),
    "demos.columns": lambda written, folder: read_columns(written),
    "players.policies": lambda written, folder: read_policies(written),
}
