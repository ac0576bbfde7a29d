"""Joins a run's folder to its mirror: brings a run back from one, and starts copying to one."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r2d2.config import yaml_reader
from r2d2.config.settings import Config
from r2d2.storage.mirror import Mirror, writers_of
from r2d2.storage.remote import WRITERS, Remote, fetch_run
from r2d2.storage.run_folder import RunFolder
from r2d2.system.errors import InputError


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
