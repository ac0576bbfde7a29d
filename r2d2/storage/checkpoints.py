"""Checkpoints: folders that hold all that resuming, scoring and exporting need, and no pickle."""

import contextlib
import io
import json
import re
import shutil
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.environment import FORMAT
from r2d2.config.stored import as_trained
from r2d2.data.npz_files import save_arrays
from r2d2.data.spec import Arrays
from r2d2.errors import InputError, RunError
from r2d2.storage.atomic import move_synced, write_synced

MANIFEST, _ARRAYS = "checkpoint.json", "variables.npz"
NAME = r"\d+-updates-\d+"  # Of a checkpoint's folder.


class Checkpoint(NamedTuple):
    progress: dict[str, Any]
    arrays: Arrays
    files: dict[str, bytes]  # The config, the policy graph and the ranks' states.


def stored_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    return as_trained(checkpoint.files["config.yaml"].decode())


def listed(folder: Path) -> list[Path]:
    """Oldest first."""
    try:
        found = [path for path in folder.iterdir() if re.fullmatch(NAME, path.name)]
    except (FileNotFoundError, NotADirectoryError):  # Any other error does not mean "none".
        return []
    return sorted(found, key=_number)


def set_aside(folder: Path) -> list[Path]:
    """In `best/`, the policies that were best by an earlier score."""
    return sorted(
        x for x in folder.glob("earlier-*") if re.fullmatch(rf"earlier-\d+-{NAME}", x.name)
    )


def _number(path: Path) -> int:
    return int(path.name.split("-")[-3])


def save(
    folder: Path,
    checkpoint: Checkpoint,
    keep: int,
    every_hours: float | None = None,
    keep_best: bool = True,
) -> Path:
    """Keeps the newest `keep`, the best, and for good the first of each span of hours."""
    partial, older = folder / ".partial", listed(folder)
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    arrays = io.BytesIO()
    save_arrays(arrays, checkpoint.arrays)
    files = checkpoint.files | {_ARRAYS: arrays.getvalue()}
    sums = {name: zlib.crc32(data) for name, data in files.items()}
    manifest = {"format": FORMAT, "progress": checkpoint.progress, "crc32": sums}
    lasting = for_good(folder)
    spans = [max(lasting.values(), default=0), checkpoint.progress.get("seconds", 0)]
    before, now = (seconds // (3600 * every_hours) if every_hours else 0 for seconds in spans)
    manifest["for_good"] = now > before
    number = 1 + max(map(_number, older + set_aside(folder)), default=-1)  # Never one again.
    path = folder / f"{number:06}-updates-{checkpoint.progress['updates']}"
    try:
        for name, data in (files | {MANIFEST: json.dumps(manifest).encode()}).items():
            write_synced(partial / name, data)
        move_synced(partial, path)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    kept = {*listed(folder)[-keep:], best(folder) if keep_best else None, *lasting}
    for old in older:
        if old not in kept:
            old.rename(partial)  # Out of the list at once, so that it never shows half removed.
            shutil.rmtree(partial)
    return path


def _manifests(folder: Path) -> Iterator[tuple[Path, dict[str, Any]]]:
    for path in listed(folder):
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):  # Damaged.
            manifest = json.loads((path / MANIFEST).read_text())
            if {"progress", "for_good"} <= set(manifest):
                yield path, manifest


def for_good(folder: Path) -> dict[Path, float]:
    """Those that are never removed, with the seconds of training before each."""
    return {path: x["progress"]["seconds"] for path, x in _manifests(folder) if x["for_good"]}


def replay_named(ranks_json: bytes) -> list[str]:
    """The files in `replay/` that a checkpoint needs."""
    shards = [rank["replay"] for rank in json.loads(ranks_json) if rank and rank["replay"]]
    return [Path(chunk[0]).name for shard in shards for chunk in shard["chunks"]]


def best(folder: Path) -> Path | None:
    """Of those whose score means what the newest one's does."""
    found = {path: manifest["progress"] for path, manifest in _manifests(folder)}
    measure = next((x.get("measure", "") for x in reversed(found.values())), "")
    scores = {k: x.get("score") for k, x in found.items() if x.get("measure", "") == measure}
    scored = [path for path in reversed(scores) if scores[path] is not None]
    return max(scored, key=scores.__getitem__, default=None)


def best_of(run: Path) -> Path | None:
    """The policy that earned the best score. Format 1 only has the best timed checkpoint."""
    return next(reversed(listed(run / "best")), None) or best(run / "checkpoints")


def progress_of(path: Path) -> dict[str, Any]:
    return dict(_manifests(path.parent)).get(path, {}).get("progress", {})


def files_of(path: Path) -> list[str]:
    """The checkpoint's own, with its manifest last."""
    return [*json.loads((path / MANIFEST).read_text())["crc32"], MANIFEST]


def is_checkpoint(path: Path) -> bool:
    return (path / MANIFEST).is_file()


class Damaged(InputError):
    pass


def load(path: Path) -> Checkpoint:
    try:
        manifest = json.loads((path / MANIFEST).read_text())
        if manifest["format"] > FORMAT:
            raise InputError(f"{path} has format {manifest['format']}. Upgrade r2d2 to open it.")
        files = {name: (path / Path(name).name).read_bytes() for name in manifest["crc32"]}
        for name, data in files.items():
            if zlib.crc32(data) != manifest["crc32"][name]:
                raise ValueError(f"{name} fails its checksum")
        with np.load(io.BytesIO(files.pop(_ARRAYS)), allow_pickle=False) as archive:
            # With NumPy before 2.2, format 1 was written with an array of this name by mistake.
            arrays = {name: archive[name] for name in archive if name != "allow_pickle"}
        return Checkpoint(manifest["progress"], arrays, files)
    except InputError:
        raise
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise Damaged(f"The checkpoint {path} is damaged: {error}.") from error
    except OSError as error:  # Going back to an older one would lose this one's work.
        raise RunError(f"Cannot read {path}: {error.strerror}. Mend that, and try again.") from None


def newest(folder: Path, say: Callable[[str], None]) -> Checkpoint | None:
    """The newest that is whole, or None if none was ever saved."""
    paths = listed(folder)
    for path in reversed(paths):
        try:
            return load(path)
        except Damaged as error:
            say(f"{error} Trying the one before it.")
    if paths:
        raise InputError(f"Every checkpoint in {folder} is damaged. Restore one from a backup.")
    return None


def open_any(path: Path, say: Callable[[str], None], choose_best: bool = False) -> Checkpoint:
    """Takes a run's folder or a checkpoint's."""
    if is_checkpoint(path):
        return load(path)
    folder = path / "checkpoints"
    top = best_of(path) if choose_best else None
    if choose_best and not top and listed(folder):
        say(f"{path} has no score yet, so its newest checkpoint stands for its best.")
    checkpoint = load(top) if top else newest(folder, say)
    if checkpoint is None:
        state = "has no checkpoint" if path.is_dir() else "is not a folder"
        raise InputError(f"{path} {state}. Name a run's folder, or one in its checkpoints/.")
    return checkpoint
