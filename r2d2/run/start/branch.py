"""Starts a folder with a copy of an older checkpoint, so that going back loses no newer one."""

import contextlib
import json
import shutil
from pathlib import Path

from r2d2.config import yaml_reader
from r2d2.config.stored import read_stored
from r2d2.errors import InputError
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder


def branch(source: Path, run_dir: str | Path | None) -> Path:
    """`source` is a checkpoint's folder. Gives the new run's."""
    checkpoint, old = checkpoints.load(source), RunFolder(source.resolve().parent.parent)
    if "ranks.json" not in checkpoint.files:
        raise InputError(f"{source} holds only a policy. Start a new run with init.from={source}")
    new = RunFolder(Path(run_dir)) if run_dir else RunFolder.fresh(old.path.name)
    with contextlib.ExitStack() as stack:
        stack.callback(new.release)
        new.claim()
        if new.holds_run or new.in_the_way():
            raise InputError(f"{new.path} is taken. Going back needs a new --run-dir.")
        checkpoints.save(new.checkpoints, checkpoint, keep=1)
        old.share_replay(checkpoints.replay_named(checkpoint.files["ranks.json"]), new)
        if old.metrics.exists():
            shutil.copy(old.metrics, new.metrics)
        *earlier, last = old.starts() or [{"updates": 0}]
        new.starts_file.write_text(json.dumps(earlier))
        settings = read_stored(checkpoint.files["config.yaml"].decode())
        settings["checkpoint"]["mirror"] = None  # That is the other run's.
        new.record_start(yaml_reader.dump(settings), last)
    return new.path


def set_aside(checkpoint: checkpoints.Checkpoint, folder: RunFolder) -> Path:
    """Keeps it for a branch, as the run will remove it. Each rank adds its own replay."""
    earlier = folder.earlier(checkpoint.progress["updates"])
    saved = checkpoints.listed(earlier.checkpoints)
    path = saved[0] if saved else checkpoints.save(earlier.checkpoints, checkpoint, keep=1)
    return folder.path / path.relative_to(folder.root)
