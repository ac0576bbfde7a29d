"""Reads YAML as people write it, within limits, and remembers each key's line."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from r2d2.config.variables import Expanded
from r2d2.errors import InputError

MAX_BYTES = 4 * 2**20
MAX_DEPTH = 20
MAX_ALIASED = 20_000  # Values that aliases may add to those that the text has room for.

_GLUED_COMMENT = re.compile(r"[ \t]+(#[^\s#]+)[ \t]*[\r\n\0]")
_TAG = "tag:yaml.org,2002:"
_INT = re.compile(r"[-+]?[0-9]+(_[0-9]+)*$")
_FLOAT = re.compile(r"[-+]?(([0-9]+(_[0-9]+)*\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?|\.inf|\.nan)$")


class _Numbers(yaml.resolver.Resolver):
    """Numbers as in YAML 1.2: 1e-4 is a float, 010 is ten, and 1:30 or a date is text."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        tag = super().resolve(kind, value, implicit)
        if kind is not yaml.ScalarNode or not implicit[0]:
            return tag
        if _INT.match(value):
            return _TAG + "int"
        if _FLOAT.match(value):
            return _TAG + "float"
        return tag if tag in (_TAG + "bool", _TAG + "null", _TAG + "merge") else _TAG + "str"


class _Loader(_Numbers, yaml.SafeLoader):
    depth = 0

    def __init__(self, text: str | bytes) -> None:
        yaml.SafeLoader.__init__(self, text)

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            problem = f"nested more than {MAX_DEPTH} deep"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=self.get_mark())
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> Any:
        style = "'" if _FLOAT.match(data) else None  # Or the text "1e3" comes back as a number.
        return self.represent_scalar(_TAG + "str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


class Lines(dict[Any, Any]):
    """A mapping that knows where each key was written."""

    def __init__(self) -> None:
        super().__init__()
        self.origins: dict[Any, str] = {}
        self.blank: set[Any] = set()  # The keys with nothing after them.


class _Builder:
    def __init__(self, loader: _Loader, source: str, problems: list[str]) -> None:
        self.loader = loader
        self.source = source
        self.problems = problems
        self.values = -len(loader.buffer)
        self.characters = 0

    def build(self, node: yaml.Node, depth: int = 0) -> Any:
        self.values += 1
        origin = f"{self.source}:{node.start_mark.line + 1}"
        if self.values > MAX_ALIASED or depth > MAX_DEPTH:
            raise InputError(
                f"{origin}: expands by more than {MAX_ALIASED:,} values or {MAX_DEPTH} levels. "
                "Look for an alias that is repeated or contains itself."
            )
        self.characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if self.characters > MAX_BYTES:
            raise InputError(
                f"{origin}: expands to over {MAX_BYTES >> 20} MiB, the limit for a config. Look "
                "for a long value whose alias is repeated."
            )
        kind = node.tag.removeprefix(_TAG)
        if kind == "seq" and isinstance(node, yaml.SequenceNode):
            return [self.build(item, depth + 1) for item in node.value]
        if kind == "map" and isinstance(node, yaml.MappingNode):
            return self._mapping(node, depth)
        if kind not in ("int", "float", "str", "bool", "null"):
            raise InputError(f"{origin}: a config cannot use the tag {node.tag}.")
        try:
            return int(node.value) if kind == "int" else self.loader.construct_object(node)
        except (ValueError, KeyError, TypeError, IndexError):
            raise InputError(f"{origin}: this is not a valid {kind}.") from None

    def _mapping(self, node: yaml.MappingNode, depth: int) -> Lines:
        mapping = Lines()
        merged = []
        for key_node, value_node in node.value:
            origin = f"{self.source}:{key_node.start_mark.line + 1}"
            value = self.build(value_node, depth + 1)
            if key_node.tag == _TAG + "merge":
                merged += [(origin, m) for m in (value if isinstance(value, list) else [value])]
                continue
            if not isinstance(key_node, yaml.ScalarNode):
                raise InputError(f"{origin}: a key must be a name.")
            key = self.build(key_node, depth + 1)
            if key in mapping:
                self.problems.append(f"{origin}: {key} is already set at {mapping.origins[key]}.")
            mapping[key] = value
            mapping.origins[key] = origin
            if value is None and not value_node.value:
                mapping.blank.add(key)
                if lost := _GLUED_COMMENT.match(self.loader.buffer, value_node.end_mark.index):
                    self.problems.append(
                        f"{origin}: {key} has no value, as # begins a comment. Write "
                        f'"{lost[1]}" in quotes, or null.'
                    )
        for origin, other in merged:
            if not isinstance(other, Lines):
                raise InputError(f"{origin}: << needs a mapping.")
            for key in [key for key in other if key not in mapping]:
                mapping[key] = other[key]
                mapping.origins[key] = other.origins[key]
        return mapping


def parse(text: str | bytes, source: str, problems: list[str]) -> Any:
    """The value of a YAML text. Duplicate keys go to `problems`; worse faults are raised."""
    try:
        loader = _Loader(text)
        node = loader.get_single_node()
        return None if node is None else _Builder(loader, source, problems).build(node)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cause = " ".join(filter(None, [error.context, error.problem]))
        hints = _hints(cause, loader.buffer)
        raise InputError(f"{source}:{line}: not valid YAML: {cause}.{hints}") from None
    except yaml.reader.ReaderError as error:
        fix = "Remove that character" if error.encoding == "unicode" else "Save the file as UTF-8"
        raise InputError(
            f"{source}: at position {error.position}, {error.reason}. {fix}."
        ) from None


def _hints(cause: str, text: str) -> str:
    hints = ""
    if "'\\t'" in cause:
        hints += " Indent with spaces, not tabs."
    if "${" in text:
        hints += ' Inside {…} or […], a variable needs quotes: "${NAME}".'
    if "\u00a0" in text:
        line = text.count("\n", 0, text.index("\u00a0")) + 1
        hints += f" Line {line} has a no-break space; replace it with a plain one."
    return hints


def read(path: Path, problems: list[str]) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES >> 20} MiB, the limit for a config.")
    return parse(data, str(path), problems)


def plain(value: Any) -> Any:
    """The value in the types that YAML can store."""
    if isinstance(value, dict):
        return {_plain_key(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Path):
        return str(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if value is None or type(value) in (str, Expanded, int, float, bool):
        return value
    raise InputError(f"{value!r} cannot be saved in a config. Build it in a factory instead")


def _plain_key(key: Any) -> Any:
    if isinstance(key, tuple):
        raise InputError(f"the key {key!r} cannot be saved in a config. Build it in a factory")
    return plain(key)


def storable(value: Any) -> str:
    """The text of a config, if that can be read again."""
    text = dump(value)
    if len(text.encode()) > MAX_BYTES:
        raise InputError(
            f"The config would take over {MAX_BYTES >> 20} MiB, the limit. Put large values in a "
            "file of their own, and give the environment its path."
        )
    parse(text, "the config", [])
    return text


def dump(value: Any) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True)


def as_overrides(settings: dict[str, Any]) -> str:
    """For a message."""
    texts = {key: json.dumps(value).replace('"', "") for key, value in settings.items()}
    return ", ".join(f"{key}={text[:80]}" for key, text in texts.items())
