"""Joins a run's folder to its mirror: brings a run back from one, and starts copying to one."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r2d2.config import yaml_reader
from r2d2.config.schema import unrelated_keys
from r2d2.config.settings import Config
from r2d2.config.stored import as_trained
from r2d2.errors import InputError
from r2d2.run.start.changes import changes_from, variables_of
from r2d2.storage.mirror import Mirror, writers_of
from r2d2.storage.remote import WRITERS, Remote, fetch_run
from r2d2.storage.run_folder import RunFolder

# These may suit another machine.
_LAYOUT: tuple[str, ...] = (
    "actors.",
    "env.processes",
    "env.threads",
    "learner.count",
    "learner.device",
)
_LAYOUT += ("learner.mode", "learner.prefetch", "learner.threads")


def check_same_run(url: str, config: Config, stated: set[str]) -> None:
    """For `--resume-or-start` in an empty folder. Only the run's own config may go on with it."""
    remote = Remote(url)
    with remote.reached():
        text, starts = remote.read("config.yaml"), json.loads(remote.read("starts.json") or "[{}]")
    if text is None:
        return
    earlier: list[str] = next(
        (start["stated"] for start in reversed(starts) if "stated" in start), []
    )
    compared = {"seed", *stated, *earlier} - unrelated_keys()
    found = changes_from(as_trained(text.decode()), config, {})
    differing = [
        key
        for key, (old, new) in found.items()
        if key in compared and not key.startswith(_LAYOUT) and _values(old) != _values(new)
    ]
    if found.get("goals.relabel") == (None, 4):  # The default, spelled out.
        differing = [key for key in differing if key != "goals.relabel"]
    before = starts[-1].get("variables", {})
    differing += [name for name, x in variables_of(config).items() if before.get(name, x) != x]
    if differing:
        raise InputError(
            f"{remote.url} holds another run, which differs in {' and '.join(differing)}. Give "
            "another checkpoint.mirror or, to change that run, give the changes to: r2d2 train "
            f"--resume {remote.url} --run-dir NEW"
        )


def _values(setting: Any) -> Any:
    """A schedule's steps may follow the run's limit, which is free to change."""
    if not isinstance(setting, dict):
        return setting
    is_schedule = {"start", "end"} <= setting.keys()
    return {k: _values(x) for k, x in setting.items() if not (is_schedule and k == "steps")}


def bring_back(url: str, folder: RunFolder, needed: bool, say: Callable[[str], None]) -> None:
    """Into a claimed folder, unless that has the run already. It is `needed` after `--resume`."""
    remote, file = Remote(url), folder.root / WRITERS
    with remote.reached():
        theirs = writers_of(remote.read(WRITERS))
    ours = writers_of(file.read_text() if file.exists() else None)
    if needed and not theirs:
        raise InputError(f"{remote.url} holds no run to resume. Name a run's checkpoint.mirror.")
    if folder.holds_run and ours[:1] != theirs[:1]:
        raise InputError(
            f"{folder.path} holds another run than {remote.url}. Choose another --run-dir."
        )
    if theirs and not folder.holds_run:
        say(f"Fetching the run from {remote.url}")
        file.unlink(missing_ok=True)
        fetch_run(remote, folder)


def start_mirror(
    config: Config, folder: RunFolder, start: dict[str, Any], say: Callable[[str], None]
) -> Mirror:
    settings = config.checkpoint
    remote = Remote(settings.mirror or "")
    if remote.folder and _nested(remote.folder, folder.root.resolve()):
        raise InputError("checkpoint.mirror and the run's folder are one in the other. Move one.")
    mirror = Mirror(remote, folder, settings.mirror_replay, say)
    first = {folder.config.name: yaml_reader.dump(config.to_stored())}
    mirror.claim(first | {folder.starts_file.name: json.dumps([start | {"updates": 0}])})
    return mirror


def _nested(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)
