"""Collects what a preset, a file, its bases and the overrides each say, weakest first."""

import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from r2d2.config import yaml_reader
from r2d2.config.migration import migrated
from r2d2.errors import InputError, nearest
from r2d2.user_code import in_memory

ConfigSource = str | Path | Mapping[str, Any]
Overrides = Iterable[str] | Mapping[str, Any]
_BESIDE_STORED = ("starts.json", "checkpoint.json")


class Entry(NamedTuple):
    key: str  # Dotted. Parts past the second reach into a mapping, as in env.kwargs.size.
    value: Any
    origin: str
    folder: Path  # What a relative path in the value starts from.

    @property
    def setting(self) -> str:
        parts = self.key.split(".")
        return ".".join(parts[: _depth(parts[0])])


def _depth(first: str) -> int:
    """How many parts of a key are ours. The others are the user's own names."""
    return 1 if first.lower() == "constraints" else 2


def presets() -> dict[str, Path]:
    package = Path(__file__).resolve().parent.parent
    folder = package / "presets" if (package / "presets").is_dir() else package.parent / "configs"
    return {path.stem: path for path in sorted(folder.glob("[!_]*.yaml"))}


def locate(name: str, folder: Path) -> Path:
    """The file that `name` means: a path from `folder`, or else a preset."""
    path = folder / Path(name).expanduser()
    if path.is_file():
        return path
    if name.lower() in presets():
        return presets()[name.lower()]
    files = [str(Path(name).with_name(file.name)) for file in path.parent.glob("*.y*ml") if name]
    raise InputError(
        f"{name!r} is neither a file nor a preset. {nearest(name, [*presets(), *files])} "
        "`r2d2 configs` lists the presets."
    )


def from_source(
    source: ConfigSource, problems: list[str], folder: Path = Path(), chain: tuple[Path, ...] = ()
) -> list[Entry]:
    if isinstance(source, Mapping):
        tree = source
        name = "config"
    else:
        path = locate(str(source), folder)
        if path.resolve() in chain:
            cycle = " -> ".join(map(str, [*chain, path.resolve()]))
            raise InputError(f"The base: files form a cycle: {cycle}. Remove one base:.")
        if len(chain) > yaml_reader.MAX_DEPTH:
            raise InputError(f"The base: files go over {yaml_reader.MAX_DEPTH} deep. Merge some.")
        tree = yaml_reader.read(path, problems)
        name = str(path)
        folder = path.parent
        chain = (*chain, path.resolve())
        if not isinstance(tree, Mapping):
            raise InputError(f"{path}:1: a config is a mapping, with env.id and agent.name.")
        if path.name == "config.yaml" and any(path.with_name(x).exists() for x in _BESIDE_STORED):
            tree = migrated(yaml_reader.plain(tree), new_run=True)
    own = _unique(flatten(tree, name, folder), problems)
    base = own.pop("base", None)
    if base is None or base.value is None:
        return list(own.values())
    try:
        return [*from_source(str(base.value), problems, folder, chain), *own.values()]
    except InputError as error:
        raise InputError(f"{base.origin}: {error}") from None


def from_overrides(overrides: Overrides, problems: list[str]) -> list[Entry]:
    if isinstance(overrides, Mapping):
        return list(flatten(overrides, "override", Path()))
    entries: list[Entry] = []
    texts = [overrides] if isinstance(overrides, str) else overrides
    for text in texts:
        key, equals, value = text.partition("=")
        if not equals:
            problems.append(f"{text!r} is not an override. Write key=value, as in seed=1.")
            continue
        if not value.strip():
            problems.append(
                f"override: {key} has no value. Is a shell variable unset? For none, write "
                f"{key}=null."
            )
            continue
        parsed: Any = value.strip()
        # An override has no comments, so # is a part of its text.
        if parsed[0] in "'\"[{" or not re.search(r"(^|\s)#", parsed):
            parsed = yaml_reader.plain(yaml_reader.parse(value, f"override {key}", problems))
        entries += flatten({key: parsed}, "override", Path())
    return entries


def flatten(tree: Mapping[Any, Any], name: str, folder: Path, prefix: str = "") -> Iterator[Entry]:
    for key, value in tree.items():
        origin = tree.origins[key] if isinstance(tree, yaml_reader.Lines) else name
        parts = f"{prefix}{key}".strip().split(".", 2)
        ours = _depth(parts[0])
        dotted = ".".join([part.lower() for part in parts[:ours]] + parts[ours:])
        if len(parts) == 1 and isinstance(value, Mapping):
            yield from flatten(value, name, folder, dotted + ".")
        elif dotted == "env.id" and callable(value):
            yield Entry(dotted, in_memory.name_of(value), origin, folder)
        elif dotted.startswith("stop.") and key in getattr(tree, "blank", ()):
            yield Entry(dotted, "", origin, folder)  # Only `null` removes a limit.
        else:
            yield Entry(dotted, value, origin, folder)


def _unique(entries: Iterable[Entry], problems: list[str]) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for entry in entries:
        if entry.key in found:
            first = found[entry.key].origin
            problems.append(f"{entry.origin}: {entry.key} is already set at {first}.")
        found[entry.key] = entry
    return found
