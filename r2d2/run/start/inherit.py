"""What a run's config takes from the run that it continues, or that it starts from."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r2d2.config import layers
from r2d2.config.environment import FORMAT
from r2d2.config.hardware import Hardware
from r2d2.config.layers import Entry
from r2d2.config.load import Check, config_from, of_its_release
from r2d2.config.schedule import Schedule
from r2d2.config.schema import schema, unrelated_keys
from r2d2.config.settings import Config, by_dotted_key
from r2d2.config.stored import as_trained, read_stored
from r2d2.config.yaml_reader import as_overrides
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder


def continued(
    folder: RunFolder,
    entries: list[Entry],
    whole: bool,
    problems: list[str],
    check: Check,
    say: Callable[[str], None],
) -> Config:
    """The stored settings stand wherever the user's say nothing, whatever today's defaults are.

    `whole` entries are of a config, which no longer sets what it has stopped mentioning.
    """
    tree = read_stored(folder.config.read_text())
    stored = list(layers.flatten(tree, str(folder.path / "config.yaml"), folder.root.resolve()))
    own = [entry for entry in stored if entry.key != "replay.carry_over"]
    if whole:
        names = [entry.value for entry in entries if entry.key == "agent.name"]
        same = (
            names and Path(str(names[-1])).name.lower() == Path(tree["agent"]["name"]).name.lower()
        )
        afresh = {*folder.starts()[-1].get("stated", []), *(entry.setting for entry in entries)}
        own = [x for x in stored if x.setting not in afresh and x.key not in unrelated_keys()]
        own = own if same else [x for x in stored if x.key == "format"]
    own = _narrowed(own, entries, folder)
    lacking = of_its_release(own + entries, [entry.key for entry in stored])
    config = config_from(lacking + own + entries, problems, check)
    stated = {entry.setting for entry in entries}
    return _stretched(
        config, as_trained(folder.config.read_text())["stop"][config.clock], stated, say
    )


def _narrowed(stored: list[Entry], entries: list[Entry], folder: RunFolder) -> list[Entry]:
    """A single batch size ends the stages that a run has by default, as it does in a new run."""
    sizes = [entry.value for entry in entries if entry.key == "learner.batch_size"]
    stated = {key for start in folder.starts() for key in start.get("stated", [])}
    stated |= {entry.setting for entry in entries}
    if not sizes or isinstance(sizes[-1], list | tuple) or "learner.widen_at" in stated:
        return stored
    return [x._replace(value=[]) if x.key == "learner.widen_at" else x for x in stored]


def _stretched(
    config: Config, before: int | None, stated: set[str], say: Callable[[str], None]
) -> Config:
    """A schedule that ended with the run goes on doing so."""
    limit, keys, before = getattr(config.stop, config.clock), [], before or 0
    for name, section in vars(config).items() if before and limit and limit > before else []:
        for key, value in getattr(section, "__dict__", {}).items():
            if (
                isinstance(value, Schedule)
                and value.arrives
                and before <= (value.steps or 0) < limit
                and (value.steps == before or not value.end)
                and f"{name}.{key}" not in stated
            ):
                longer = {key: dataclasses.replace(value, steps=limit)}
                changed: Any = {name: dataclasses.replace(getattr(config, name), **longer)}
                config = dataclasses.replace(config, **changed)
                keys.append(f"{name}.{key}")
    if keys:
        say(f"The schedule of {' and of '.join(keys)} is stretched to the new limit, {limit:,}.")
    return config


def initialized(
    source: checkpoints.Checkpoint,
    entries: list[Entry],
    config: Config,
    say: Callable[[str], None],
    hardware: Hardware,
) -> Config:
    """A run that starts from another's weights has its network, and reads inputs as it did."""
    ours, stated = by_dotted_key(config.to_dict()), {entry.setting for entry in entries}
    theirs, known = by_dotted_key(checkpoints.stored_settings(source)), schema(type(config.agent))
    wanted = ("always", "same_env")[: 1 + (theirs["env.id"] == ours["env.id"])]
    taken = {
        key: theirs[key]
        for key, item in known.items()
        if item.rules.get("inherit") in wanted and key not in stated and key in theirs
    }
    if any(theirs[key] != name for key, name in config.network.own_code.items()):
        taken = {key: value for key, value in taken.items() if key.startswith("env.")}  # Another.
    if config.agent.acts_on_values:  # It has no critic, and its defaults say what it can choose.
        taken = {k: x for k, x in taken.items() if k not in ("env.critic_keys", "env.max_choices")}
    if not config.env.names_atari:
        taken.pop("env.frame_size", None)
    differing = {key: x for key, x in taken.items() if x != ours[key]}
    if not differing:
        return config
    if shown := {key: x for key, x in differing.items() if not known[key].rules.get("internal")}:
        say(f"As in init.from: {as_overrides(shown)}.")
    # With those that are equal too, as their defaults may follow the others.
    inherited = layers.flatten({"format": FORMAT} | taken, "init.from", Path())
    return config_from([*inherited, *entries], [], lambda _: (), hardware=hardware)
