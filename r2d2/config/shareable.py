"""The settings as TensorBoard, trackers and exports get them: without what could be a secret."""

from typing import Any

from r2d2.config.agents import BUILT_IN
from r2d2.config.schema import schema
from r2d2.config.secrets import is_secret_name
from r2d2.config.settings import Config
from r2d2.config.variables import VARIABLE
from r2d2.files.urls import without_logins

HIDDEN = "<hidden>"


def shareable(config: Config) -> dict[str, Any]:
    """Text stays only in our own settings, where we know what it means."""
    tree = config.to_dict()
    ours = config.agent.name in BUILT_IN
    for dotted, item in schema(type(config.agent)).items():
        section, _, key = dotted.partition(".")
        if key not in tree[section] if key else True:
            continue
        value = tree[section][key]
        users = section == "agent" and not ours and key != "name"
        if dotted == "env.tasks":
            value = {name: x | without_text(_only(x, "kwargs")) for name, x in value.items()}
        elif item.rules.get("private") or (users and "choices" not in item.rules):
            value = without_text(value, key)
        tree[section][key] = without_logins(value) if isinstance(value, str) else value
    return tree


def without_text(value: Any, name: Any = "") -> Any:
    """Names, numbers and flags stay, and so does a bare `${NAME}`."""
    if isinstance(value, dict):
        return {_harmless(key): without_text(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [without_text(item, name) for item in value]
    if isinstance(value, str):
        return value if VARIABLE.fullmatch(value) else HIDDEN
    return HIDDEN if value is not None and is_secret_name(str(name)) else value


def _only(mapping: dict[str, Any], key: str) -> dict[str, Any]:
    return {key: mapping[key]} if key in mapping else {}


def _harmless(key: Any) -> Any:
    return without_logins(key).partition("?")[0] if isinstance(key, str) else key
