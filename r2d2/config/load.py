"""Builds a checked Config, and reports all that is wrong with one at once."""

import dataclasses
import functools
from collections.abc import Callable, Collection, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from r2d2.config import layers
from r2d2.config.agent_base import AgentSettings
from r2d2.config.agents import BUILT_IN, agent_class
from r2d2.config.checks import contradictions
from r2d2.config.constraints import read_constraints
from r2d2.config.fields import Setting, choice, settings_of
from r2d2.config.layers import ConfigSource, Entry, Overrides
from r2d2.config.players import read_policies
from r2d2.config.schedule import Schedule
from r2d2.config.settings import Config
from r2d2.config.tasks import read_tasks, with_steps
from r2d2.config.terms import filled_in
from r2d2.config.variables import Expanded, expanded
from r2d2.config.yaml_reader import plain
from r2d2.system.errors import InputError, nearest
from r2d2.system.imports import anchor, names_code
from r2d2.system.urls import checked_url, is_url

Check = Callable[[Config], Iterable[tuple[str, str]]]  # Gives keys and their problems.

# The limit of a config that mentions none.
DEFAULT_LIMITS = {"env_steps": 3_000_000, "updates": 5_000}
# The default sequence follows attention's window this far. Its cost grows with the square.
_LONGEST_DEFAULT = 64
MISSING_ENV = "env.id is missing. Name an environment, as in env.id=CartPole-v1."
_ON_DISK = ("demos.", "replay.")


def load_config(
    source: ConfigSource, overrides: Overrides = (), check: Check = lambda config: ()
) -> Config:
    """Reads a preset's name, a YAML file or a mapping, with `key=value` overrides on top."""
    problems: list[str] = []
    entries = layers.from_source(source, problems) + layers.from_overrides(overrides, problems)
    return config_from(entries, problems, check)


def load_without_agent(
    source: ConfigSource, overrides: Overrides, check: Check = lambda config: ()
) -> Config:
    """For a caller that only plays, and so needs neither an agent nor its data."""
    problems: list[str] = []
    entries = layers.from_source({"agent.name": "impala"}, problems)
    entries += layers.from_source(source, problems) + layers.from_overrides(overrides, problems)
    return config_from(entries, problems, check, trains=False)


def config_from(
    entries: list[Entry],
    problems: list[str],
    check: Check,
    stored: Collection[str] = (),
    trains: bool = True,
) -> Config:
    """Later entries win. `problems` are those met in reading them.

    `stored` has the keys of a run's own config. Newer ones get their `before` value.
    """
    agent = _agent_settings(entries, problems)
    defaults = [Entry(k, v, "the agent's default", Path()) for k, v in agent.defaults.items()]
    known = schema(agent)
    by_a_run = any(entry.key == "format" for entry in entries)
    entries = [x for x in entries if x.key.partition(".")[0] not in ("format", "resolved")]
    for entry in [] if by_a_run else entries:
        item = known.get(entry.setting)
        if item and item.rules.get("internal") and entry.value != item.default:
            problems.append(f"{entry.origin}: {entry.key} is only for stored runs. Remove it.")
    defaults += [
        Entry(key, item.rules["before"], "the run's release", Path())
        for key, item in known.items()
        if stored and key not in stored and "before" in item.rules
    ]
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    written: dict[str, tuple[Any, Any]] = {}
    for entry in defaults + entries:
        if agent is AgentSettings and entry.key.startswith("agent.") and problems:
            continue  # Without a valid agent, its keys cannot be judged.
        try:
            _apply(entry, known, values)
            origins[entry.key], value = entry.origin, values.get(entry.key)
            written.pop(entry.key, None)
            is_text = isinstance(value, Expanded) or entry.key != entry.setting
            if isinstance(expanded(entry.value), Expanded) and not is_text:
                written[entry.key] = value, entry.value
        except InputError as error:
            problems.append(f"{entry.origin}: {entry.key}: {error}")
    ids = [task.get("id") for task in values.get("env.tasks", {}).values()]
    if ids and all(ids) and not values.get("env.id"):
        values["env.id"] = ids[0]

    config = _build(agent, known, values)
    # All that follows depends on whether the run is offline.
    if "demos.ratio" not in values and "demos.ratio" in (implied := agent.implied(config)):
        values["demos.ratio"] = known["demos.ratio"].parse(implied["demos.ratio"])
        config = _build(agent, known, values)
    if not (config.env.id or any(x.key == "env.id" and x.value for x in entries)):
        if config.offline and config.demos.path:  # The dataset has the spaces.
            values |= {} if _states(entries, "eval.every") else {"eval.every": None}
        elif trains:
            problems.append(MISSING_ENV)
    if not _states(entries, "sequence.length"):
        reach = min(config.network.reach, _LONGEST_DEFAULT)
        values["sequence.length"] = max(config.sequence.length, reach)
        config = _build(agent, known, values)
    if not any(key.startswith("stop.") for key in values):
        values[f"stop.{config.clock}"] = DEFAULT_LIMITS[config.clock]
    limit = values.get(f"stop.{config.clock}")
    for key, value in agent.implied(config).items():
        values.setdefault(key, known[key].parse(value))
    for key, value in values.items():
        if isinstance(value, Schedule) and value.steps is None:
            values[key] = dataclasses.replace(value, steps=limit)
            if limit is None:
                fix = f"give the schedule its steps, or set stop.{config.clock}."
                problems.append(f"{origins.get(key, 'override')}: {key}: {fix}")
    try:
        values["env.controls"] = with_steps(config.env.controls, limit)
    except InputError as error:
        problems.append(f"{origins.get('env.controls', 'override')}: env.controls: {error}")
    try:
        values["learner.terms"] = [filled_in(term, limit) for term in config.learner.terms]
    except InputError as error:
        problems.append(f"{origins['learner.terms']}: learner.terms: {error}")
    config = dataclasses.replace(_build(agent, known, values), written=written)
    found = [x for x in contradictions(config) if trains or x[0].startswith("env.")]
    # `check` imports the environment, which a config that is wrong anyway should not wait for.
    for key, problem in found if found or problems else check(config):
        problems.append(f"{origins[key]}: {problem}" if key in origins else problem)
    if problems:
        raise InputError("\n".join(problems))
    return config


def _states(entries: list[Entry], key: str) -> bool:
    return any(entry.setting == key for entry in entries)


def schema(agent: type[AgentSettings]) -> dict[str, Setting]:
    """Every setting by its dotted key."""
    known: dict[str, Setting] = {}
    for name, top in settings_of(Config).items():
        section = agent if name == "agent" else top.kinds[0]
        if dataclasses.is_dataclass(section):
            known |= {f"{name}.{key}": item for key, item in settings_of(section).items()}
        else:
            known[name] = top
    return known


@functools.cache
def unrelated_keys() -> set[str]:
    """The settings that do not affect what is learned."""
    known = schema(AgentSettings).items()
    return {key for key, item in known if item.rules.get("resume") == "unrelated"}


def _agent_settings(entries: list[Entry], problems: list[str]) -> type[AgentSettings]:
    named = [entry for entry in entries if entry.key == "agent.name"]
    if not named:
        problems.append(f"agent.name is missing. Choose one of {', '.join(BUILT_IN)}.")
        return AgentSettings
    try:
        name = str(expanded(named[-1].value)).strip()
        if ":" not in name:
            return BUILT_IN[choice(name, BUILT_IN)][0]
        settings = getattr(agent_class(anchor(name, named[-1].folder)), "Settings", None)
        if not (isinstance(settings, type) and issubclass(settings, AgentSettings)):
            raise InputError(f"{name} is not a subclass of r2d2.Agent.")
        if hasattr(settings, "for_length"):  # It would be ignored.
            raise InputError(
                f"{name}: defaults no longer read the run's limit, so `for_length` is not called. "
                "Return its values from `implied(cls, config)`, with a schedule for what changes."
            )
        return settings
    except InputError as error:
        problems.append(f"{named[-1].origin}: agent.name: {error}")
        return AgentSettings


def _apply(entry: Entry, known: dict[str, Setting], values: dict[str, Any]) -> None:
    parts = entry.key.split(".")
    key, value = entry.setting, expanded(plain(entry.value))
    inner = parts[key.count(".") + 1 :]
    if key not in known:
        section = [name for name in known if name.startswith(key + ".")]
        if section and value is None:
            return  # A heading with nothing under it.
        same_ending = [name for name in known if name.endswith("." + parts[-1])]
        hint = nearest(key, section or (same_ending if len(parts) == 1 else []) or known)
        raise InputError(f"no such setting. {hint}")
    setting = known[key]
    current = values.get(key, setting.default)
    for part in reversed(inner):
        value = {part: value}
    if isinstance(current, Schedule) and inner:
        current = dataclasses.asdict(current)
    if isinstance(current, dict) and isinstance(value, dict):
        value = merge(current, value)
    given = value
    value = setting.parse(value)
    if key == "agent.name" and ":" not in value:
        given = value = value.lower()
    elif key in ("env.wrappers", "learner.terms"):
        value = [_class_with_arguments(item, entry.folder) for item in value]
    elif key == "env.tasks":
        value = read_tasks(value, entry.folder)
    elif key == "constraints":
        value = read_constraints(value)
    elif key == "players.policies":
        value = read_policies(value)
    elif key == "eval.against" and value and value.lower() in ("self", "random"):
        value = value.lower()
    elif key == "eval.against" and value and names_code(value):
        value = anchor(value, entry.folder)
    elif value and (setting.rules.get("path") or key == "eval.against"):
        place = partial(_placed, folder=entry.folder, remote=not key.startswith(_ON_DISK))
        value = list(map(place, value)) if isinstance(value, list) else place(value)
    elif value and setting.rules.get("imports"):
        value = anchor(value, entry.folder)
    values[key] = value if "choices" in setting.rules else _remembering(value, given, entry.folder)


def _remembering(value: Any, given: Any, folder: Path) -> Any:
    """A path that was made absolute is still stored with its variable."""
    if isinstance(value, list) and isinstance(given, list):
        return [_remembering(*pair, folder) for pair in zip(value, given, strict=False)]
    if not (isinstance(given, Expanded) and type(value) is str):
        return value
    relative = value != given and not (is_url(given) or given.startswith(("/", "~")))
    return Expanded.of(value, f"{folder.resolve()}/{given.written}" if relative else given.written)


def _placed(path: str, folder: Path, remote: bool) -> str:
    if not is_url(path):
        return str((folder / Path(path).expanduser()).resolve())
    if not remote:
        raise InputError("must be on this host's disk. Copy it there")
    return checked_url(path)


def merge(weak: dict[str, Any], strong: dict[str, Any]) -> dict[str, Any]:
    merged = dict(weak)
    for key, value in strong.items():
        both = isinstance(value, dict) and isinstance(weak.get(key), dict)
        merged[key] = merge(weak[key], value) if both else value
    return merged


def _class_with_arguments(item: Any, folder: Path) -> dict[str, dict[str, Any]]:
    if isinstance(item, str):
        item = {item: {}}
    if isinstance(item, dict) and len(item) == 1:
        ((name, arguments),) = item.items()
        if isinstance(arguments or {}, dict):
            return {anchor(str(name), folder): arguments or {}}
    raise InputError(f"write module:Class or {{module:Class: {{arguments}}}}, not {item!r}")


def _build(agent: type[AgentSettings], known: dict[str, Setting], values: dict[str, Any]) -> Config:
    parts = {key: value for key, value in values.items() if "." not in key}
    for name, top in settings_of(Config).items():
        section: Any = agent if name == "agent" else top.kinds[0]
        if dataclasses.is_dataclass(top.default):
            own = [key for key in values if key.startswith(name + ".")]
            parts[name] = section(**{known[key].attribute: values[key] for key in own})
    return Config(**parts)
