"""The reference page of settings, made from their definitions."""

import json
from collections.abc import Iterator

from r2d2.config.agent_base import AgentSettings
from r2d2.config.agents import BUILT_IN
from r2d2.config.fields import Setting, settings_of
from r2d2.config.load import DEFAULT_LIMITS, schema
from r2d2.config.schedule import Schedule
from r2d2.config.yaml_reader import MAX_ALIASED, MAX_BYTES, MAX_DEPTH
from r2d2.data.spaces import MAX_OPTIONS
from r2d2.sweep.file import MAX_TRIALS, SweepSettings

_INTRODUCTION = f"""\
# Settings

`r2d2 configs --settings` prints this page. Sizes and limits are totals over all ranks. A setting
marked ~ can follow a schedule. A config that mentions no `stop.*` stops after \
{DEFAULT_LIMITS["env_steps"]:,} steps,
or {DEFAULT_LIMITS["updates"]:,} updates offline.

The tables give each size's limit. A run whose sizes together would not fit the host's memory is
refused before its network is built. Other limits:

- A config has {MAX_BYTES >> 20} MiB, and {MAX_DEPTH} levels of nesting or of `base:`.
- Its aliases may add {MAX_ALIASED:,} values.
- A discrete choice has {MAX_OPTIONS:,} options.
- A sweep has {MAX_TRIALS:,} trials.
"""


def page() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    common = schema(AgentSettings)
    yield from _table(common)
    for name, (settings, _) in BUILT_IN.items():
        yield f"\n## agent.name: {name}\n"
        yield from _table({k: item for k, item in schema(settings).items() if k not in common})
        if settings.defaults:
            changes = (f"`{key}={json.dumps(value)}`" for key, value in settings.defaults.items())
            yield f"\nIt changes these defaults: {', '.join(changes)}."
    yield "\n## Sweeps\n"
    yield from _table(settings_of(SweepSettings))


def _table(settings: dict[str, Setting]) -> Iterator[str]:
    yield "| key | default | meaning |\n|---|---|---|"
    for key, item in settings.items():
        if item.rules.get("internal"):
            continue
        mark = " ~" if Schedule in item.kinds else ""
        default = "required" if item.default == "" else f"`{json.dumps(item.default)}`"
        choices = list(item.rules.get("choices", []))
        if choices and item.rules.get("imports"):
            choices.append("`file.py:name`")
        listed = f" One of: {', '.join(choices)}." if choices else ""
        if item.rules.get("most", 0) > 2:
            listed += f" At most {item.rules['most']:,}."
        yield f"| `{key}`{mark} | {default} | {item.rules['help']}{listed} |"
