"""Every setting by its dotted key, and the config that a mapping of such keys stands for."""

import dataclasses
import functools
from typing import Any

from r2d2.config.agent_base import AgentSettings
from r2d2.config.fields import Setting, settings_of
from r2d2.config.settings import Config


def schema(agent: type[AgentSettings]) -> dict[str, Setting]:
    known: dict[str, Setting] = {}
    sections = _sections(agent)
    for name, top in settings_of(Config).items():
        if name in sections:
            own = settings_of(sections[name])
            known |= {f"{name}.{key}": item for key, item in own.items()}
        else:
            known[name] = top
    return known


@functools.cache
def unrelated_keys() -> set[str]:
    """The settings that do not affect what is learned."""
    known = schema(AgentSettings).items()
    return {key for key, item in known if item.rules.get("resume") == "unrelated"}


@functools.cache
def staged_keys() -> list[str]:
    return [key for key, item in schema(AgentSettings).items() if item.rules.get("staged")]


def build(agent: type[AgentSettings], values: dict[str, Any]) -> Config:
    """`values` have their settings' types already."""
    staged = {key: values[key] for key in staged_keys() if isinstance(values.get(key), list)}
    values = values | {key: stages[0] for key, stages in staged.items()}
    parts = {key: value for key, value in values.items() if "." not in key}
    parts["later"] = {key: stages[1:] for key, stages in staged.items() if stages[1:]}
    for name, section in _sections(agent).items():
        fields = {
            item.attribute: values[f"{name}.{key}"]
            for key, item in settings_of(section).items()
            if f"{name}.{key}" in values
        }
        parts[name] = section(**fields)
    return Config(**parts)


def _sections(agent: type[AgentSettings]) -> dict[str, type]:
    tops = settings_of(Config).items()
    found = {name: top.kinds[0] for name, top in tops if dataclasses.is_dataclass(top.default)}
    return found | {"agent": agent}
