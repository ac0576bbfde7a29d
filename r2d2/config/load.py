"""Builds a checked Config, and reports all that is wrong with one at once."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from r2d2.config import defaults, layers
from r2d2.config.agent_base import AgentSettings
from r2d2.config.agents import BUILT_IN, agent_class
from r2d2.config.atari import for_atari
from r2d2.config.checks import contradictions
from r2d2.config.draft import Draft
from r2d2.config.fields import choice
from r2d2.config.hardware import Hardware, fitted
from r2d2.config.layers import ConfigSource, Entry, Overrides
from r2d2.config.migration import earlier_values
from r2d2.config.schedule import Schedule
from r2d2.config.schema import schema
from r2d2.config.settings import Config
from r2d2.config.tasks import with_steps
from r2d2.config.terms import filled_in
from r2d2.config.variables import expanded
from r2d2.errors import InputError
from r2d2.user_code.imports import anchor

Check = Callable[[Config], Iterable[tuple[str, str]]]  # Gives keys and their problems.

MISSING_ENV = "env.id is missing. Name an environment, as in env.id=CartPole-v1."


def load_config(
    source: ConfigSource,
    overrides: Overrides = (),
    check: Check = lambda config: (),
    hardware: Hardware = Hardware(),
) -> Config:
    """Reads a preset's name, a YAML file or a mapping, with `key=value` overrides on top."""
    problems: list[str] = []
    entries = layers.from_source(source, problems) + layers.from_overrides(overrides, problems)
    return config_from(entries, problems, check, hardware=hardware)


def load_without_agent(
    source: ConfigSource, overrides: Overrides, check: Check = lambda config: ()
) -> Config:
    """For a caller that only plays, and so needs neither an agent nor its data."""
    problems: list[str] = []
    entries = layers.from_source({"agent.name": "impala"}, problems)
    entries += layers.from_source(source, problems) + layers.from_overrides(overrides, problems)
    return config_from(entries, problems, check, trains=False)


def defaults_of(agent: str) -> Config:
    """What a run gets that names only its agent, its simulator and any dataset it needs."""
    entries = _entries({"agent.name": agent, "env.id": "Any-v0"})
    return config_from(entries, [], lambda config: (), trains=False)


def config_from(
    entries: list[Entry],
    problems: list[str],
    check: Check,
    trains: bool = True,
    hardware: Hardware = Hardware(),
) -> Config:
    """Later entries win. `problems` are those met in reading them."""
    agent = _agent_settings(entries, problems)
    if agent is AgentSettings and problems:  # Without a valid agent, its keys cannot be judged.
        entries = [entry for entry in entries if not entry.key.startswith("agent.")]
    if not any(entry.key == "format" for entry in entries):
        problems.extend(_internal_settings(agent, entries))
    entries = [x for x in entries if x.key.partition(".")[0] not in ("format", "resolved")]

    draft = Draft(agent, _defaults(agent, entries, hardware) + entries)
    _follow_the_limit(draft)
    config = draft.config()
    problems.extend(draft.problems)
    names_an_env = config.env.id or any(x.key == "env.id" and x.value for x in entries)
    dataset_has_spaces = config.offline and config.demos.path
    if trains and not names_an_env and not dataset_has_spaces:
        problems.append(MISSING_ENV)

    found = [x for x in contradictions(config) if trains or x[0].startswith("env.")]
    if not found and not problems:  # `check` imports the environment, which takes long.
        found = list(check(config))
    for key, problem in found:
        problems.append(f"{draft.origins[key]}: {problem}" if key in draft.origins else problem)
    if problems:
        raise InputError("\n".join(problems))
    return config


def of_its_release(entries: list[Entry], stored: Collection[str]) -> list[Entry]:
    """For each key that is newer than a run's `stored` ones, the value that its release had."""
    earlier = earlier_values(_agent_settings(entries, []))
    return _entries({k: x for k, x in earlier.items() if k not in stored}, "the run's release")


def _entries(values: dict[str, Any], origin: str = "the agent's default") -> list[Entry]:
    return [Entry(key, value, origin, Path()) for key, value in values.items()]


def _defaults(agent: type[AgentSettings], entries: list[Entry], hardware: Hardware) -> list[Entry]:
    """The agent's table, with a value for each row that follows the user's entries."""
    own = agent.defaults | for_atari(Draft(agent, entries).config(), hardware)
    rules = {key: x for key, x in own.items() if isinstance(x, defaults.Follows)}
    table = _entries({key: x for key, x in own.items() if key not in rules})
    draft = Draft(agent, table + entries)
    stated = {entry.setting for entry in entries}

    def add(rows: dict[str, Any]) -> None:
        for row in _entries(rows):
            table.append(row)
            if row.setting not in stated:
                draft.add(row)

    for key, rule in (defaults.EVERY_AGENT | rules).items():
        add({key: rule.choose(draft.config())})
    add(agent.implied(draft.config()))
    if "learner.batch_size" not in stated:
        add(fitted(draft.config(), hardware))
    return table


def _follow_the_limit(draft: Draft) -> None:
    """Gives the run a limit if it has none, and gives that to each schedule without steps."""
    clock = draft.config().clock
    if not any(key.startswith("stop.") for key in draft.values):
        draft.values[f"stop.{clock}"] = defaults.LIMITS[clock]
    limit = draft.values.get(f"stop.{clock}")

    def ending_with_the_run(schedule: Schedule) -> Schedule:
        if limit is None:
            raise InputError(f"give the schedule its steps, or set stop.{clock}.")
        return dataclasses.replace(schedule, steps=limit)

    for key, value in draft.values.items():
        if isinstance(value, Schedule) and value.steps is None:
            draft.change(key, ending_with_the_run)
    draft.change("env.controls", partial(with_steps, limit=limit))
    draft.change("learner.terms", lambda terms: [filled_in(term, limit) for term in terms])


def _internal_settings(agent: type[AgentSettings], entries: list[Entry]) -> Iterator[str]:
    known = schema(agent)
    for entry in entries:
        item = known.get(entry.setting)
        if item and item.rules.get("internal") and entry.value != item.default:
            yield f"{entry.origin}: {entry.key} is only for stored runs. Remove it."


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
        return settings
    except InputError as error:
        problems.append(f"{named[-1].origin}: agent.name: {error}")
        return AgentSettings
