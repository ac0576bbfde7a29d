"""The reference page of settings, made from their definitions."""

import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from r2d2.config import defaults
from r2d2.config.agent_base import AgentSettings
from r2d2.config.agents import BUILT_IN
from r2d2.config.fields import Setting, settings_of
from r2d2.config.load import defaults_of
from r2d2.config.schedule import Schedule
from r2d2.config.schema import schema
from r2d2.config.settings import by_dotted_key
from r2d2.config.yaml_reader import MAX_ALIASED, MAX_BYTES, MAX_DEPTH
from r2d2.data.spaces import MAX_OPTIONS
from r2d2.sweep.file import MAX_TRIALS, SweepSettings

_INTRODUCTION = f"""\
# Settings

`r2d2 configs --settings` prints this page. Sizes and limits are totals over all ranks. A setting
marked ~ can follow a schedule. One marked + can be a list, with a value for each stage of
[a run that widens](speed.md#a-run-that-widens). The default of `stop.env_steps`, or offline of
`stop.updates`, holds only for a config that mentions no `stop.*`.

A default is what a run with that agent stores in its `config.yaml`. Where agents differ, the cell
names them. [Larger hardware](speed.md#defaults-for-larger-hardware) gets larger batches and more
environments, and R2D2 has [other defaults on Atari](own-environment.md#atari).

The tables give each size's limit. A run whose sizes together would not fit the host's memory is
refused before its network is built. Other limits:

- A config has {MAX_BYTES >> 20} MiB, and {MAX_DEPTH} levels of nesting or of `base:`.
- Its aliases may add {MAX_ALIASED:,} values.
- A discrete choice has {MAX_OPTIONS:,} options.
- A sweep has {MAX_TRIALS:,} trials.
"""
_HEADING = "| key | default | meaning |\n|---|---|---|"


def page() -> str:
    return "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield _INTRODUCTION
    common = schema(AgentSettings)
    values = {name: _values_of(name) for name in BUILT_IN}
    yield _HEADING
    for key, item in common.items():
        if not item.rules.get("internal"):
            yield _row(key, item, _default(key, item, values))
    for name, (settings, _) in BUILT_IN.items():
        yield f"\n## agent.name: {name}\n"
        yield _HEADING
        for key, item in schema(settings).items():
            if key not in common:
                yield _row(key, item, _default(key, item, {name: values[name]}))
    yield "\n## Sweeps\n"
    yield _HEADING
    for key, item in settings_of(SweepSettings).items():
        yield _row(key, item, "required" if item.default == "" else _code(item.default))


def _values_of(agent: str) -> dict[str, Any]:
    config = defaults_of(agent)
    return {"seed": config.seed} | by_dotted_key(config.to_dict())


def _default(key: str, item: Setting, values: dict[str, dict[str, Any]]) -> str:
    """`values` are by agent. The value that most of them have comes last."""
    if item.default == "":
        return "required"
    agents: dict[str, list[str]] = defaultdict(list)
    for name, own in values.items():
        text = _code(own[key])
        rule = BUILT_IN[name][0].defaults.get(key)
        if isinstance(rule, defaults.Follows):
            text += f" ({rule.words})"
        agents[text].append(name)
    *some, most = sorted(agents, key=lambda text: len(agents[text]))
    lines = [f"{', '.join(agents[text])}: {text}" for text in some]
    lines.append(f"others: {most}" if some else most)
    if key in defaults.EVERY_AGENT:
        lines.append(f"({defaults.EVERY_AGENT[key].words})")
    return "<br>".join(lines)


def _code(value: Any) -> str:
    """As a config would have it."""
    if isinstance(value, dict) and value:
        parts = ", ".join(f"{key}: {item}" for key, item in value.items())
        return f"`{{{parts}}}`"
    return f"`{json.dumps(value)}`"


def _row(key: str, item: Setting, default: str) -> str:
    mark = " ~" if Schedule in item.kinds else " +" if item.rules.get("staged") else ""
    choices = list(item.rules.get("choices", []))
    if choices and item.rules.get("imports"):
        choices.append("`file.py:name`")
    listed = f" One of: {', '.join(choices)}." if choices else ""
    if item.rules.get("most", 0) > 2:
        listed += f" At most {item.rules['most']:,}."
    return f"| `{key}`{mark} | {default} | {item.rules['help']}{listed} |"
