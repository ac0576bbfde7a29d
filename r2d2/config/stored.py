"""Reads the config that a run has stored, whichever release wrote it."""

from typing import Any

from r2d2.config import yaml_reader
from r2d2.config.agents import BUILT_IN, AgentSettings
from r2d2.config.load import schema


def with_newer_keys(tree: dict[str, Any]) -> dict[str, Any]:
    """Gives each key that the config lacks the value under which the run behaves as it began."""
    agent = BUILT_IN.get(tree.get("agent", {}).get("name"), (AgentSettings,))[0]
    whole = {name: dict(x) if isinstance(x, dict) else x for name, x in tree.items()}
    for dotted, item in schema(agent).items():
        section, _, key = dotted.partition(".")
        if key and isinstance(whole.setdefault(section, {}), dict):
            whole[section].setdefault(key, item.rules.get("before", item.default))
    return whole


def read_stored(text: str) -> dict[str, Any]:
    return yaml_reader.plain(yaml_reader.parse(text, "the run's config", []))
