"""Reads the config that a run has stored, whichever release wrote it."""

from typing import Any

from r2d2.config import yaml_reader
from r2d2.config.agent_base import AgentSettings
from r2d2.config.agents import BUILT_IN
from r2d2.config.migration import earlier_values, migrated
from r2d2.config.schema import schema


def read_stored(text: str) -> dict[str, Any]:
    """In today's keys, with its variables as they were written."""
    return migrated(yaml_reader.plain(yaml_reader.parse(text, "the run's config", [])))


def as_trained(text: str) -> dict[str, Any]:
    """Every setting, as `Config.to_dict` gave it. A newer key has the value that it acted by."""
    tree = read_stored(text)
    for dotted, value in tree.pop("resolved", {}).items():
        section, _, key = dotted.rpartition(".")
        (tree[section] if section else tree)[key] = value
    agent = BUILT_IN.get(tree.get("agent", {}).get("name"), (AgentSettings,))[0]
    earlier = earlier_values(agent)
    for dotted, item in schema(agent).items():
        section, _, key = dotted.partition(".")
        if key and isinstance(tree.setdefault(section, {}), dict):
            tree[section].setdefault(key, earlier.get(dotted, item.default))
    return tree
