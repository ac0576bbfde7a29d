"""What a run's config takes from the run that it continues, or that it starts from."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r2d2.config import layers
from r2d2.config.layers import Entry
from r2d2.config.load import Check, config_from
from r2d2.config.schedule import Schedule
from r2d2.config.settings import Config, by_dotted_key
from r2d2.config.stored import read_stored
from r2d2.config.yaml_reader import as_overrides
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder

# A config that is read again has these afresh. They do not change what is learned.
CIRCUMSTANCES = ("stop.", "ray.", "log.", "checkpoint.")
# What weights were made for.
_WITH_WEIGHTS = ("network.", "env.normalize_observations", "env.normalize_images", "env.reading")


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
    own = stored
    if whole:
        names = [entry.value for entry in entries if entry.key == "agent.name"]
        same = (
            names and Path(str(names[-1])).name.lower() == Path(tree["agent"]["name"]).name.lower()
        )
        afresh = {*folder.starts()[-1].get("stated", []), *(entry.setting for entry in entries)}
        own = [x for x in stored if x.key not in afresh and not x.key.startswith(CIRCUMSTANCES)]
        own = own if same else []
    config = config_from(own + entries, problems, check, [entry.key for entry in stored])
    stated = {entry.setting for entry in entries}
    return _stretched(config, tree["stop"][config.clock], stated, say)


def _stretched(
    config: Config, before: int | None, stated: set[str], say: Callable[[str], None]
) -> Config:
    """A schedule that ended with the run goes on doing so."""
    limit, keys = getattr(config.stop, config.clock), []
    for name, section in vars(config).items() if before and limit and limit > before else []:
        for key, value in getattr(section, "__dict__", {}).items():
            if (
                isinstance(value, Schedule)
                and value.steps == before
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
    source: checkpoints.Checkpoint, entries: list[Entry], config: Config, say: Callable[[str], None]
) -> Config:
    """A run that starts from another's weights has its network, and reads inputs as it did."""
    ours, stated = by_dotted_key(config.to_dict()), {entry.setting for entry in entries}
    taken = {
        key: value
        for key, value in by_dotted_key(checkpoints.stored_settings(source)).items()
        if key.startswith(_WITH_WEIGHTS) and key not in stated and value != ours.get(key, value)
    }
    if config.network.own_code or any(":" in str(value) for value in taken.values()):
        taken = {key: value for key, value in taken.items() if key.startswith("env.")}
    if not taken:
        return config
    say(f"As in init.from: {as_overrides(taken)}.")
    return config_from([*layers.flatten(taken, "init.from", Path()), *entries], [], lambda _: ())
