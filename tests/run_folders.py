"""Reads, scores and obstructs what a run stores."""

import contextlib
import io
import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from r2d2.config.load import load_config
from r2d2.data.segment import SegmentSpec
from tests.processes import need


def records(run):
    from r2d2.monitor.jsonl import read

    return read(Path(run) / "metrics.jsonl")


def summary(run):
    return json.loads((Path(run) / "summary.json").read_text())


def saved_replay(run):
    """Each weight in the newest checkpoint's replay, by all of its segment's content."""
    from r2d2.policy.graph import PolicyGraph
    from r2d2.replay.store import unpack
    from r2d2.storage import checkpoints, trees

    checkpoint = checkpoints.open_any(Path(run), pytest.fail)
    graph, found = PolicyGraph.from_files(checkpoint.files), {}
    config = load_config(checkpoints.stored_settings(checkpoint))
    spec = SegmentSpec.of(graph, config.sequence, config.env.reward_smoothing)
    for shard in [rank["replay"] for rank in trees.from_files("ranks", checkpoint.files)]:
        for name, first, _ in shard["chunks"]:
            arrays = dict(np.load(next(Path().rglob(name))))
            rows = np.arange(max(shard["oldest"] - first, 0), len(arrays["stream"]))
            for part, segments in unpack(spec, arrays, rows):
                for place, row in enumerate(part):
                    # Format 1 has no context, which is read as zeros.
                    names = [k for k in sorted(segments) if k in arrays]
                    content = b"".join(segments[k][place].tobytes() for k in names)
                    assert content not in found
                    found[content] = shard["weights"][first + row - shard["oldest"]]
    return found


def arrays_of(run):
    """Those of the run's newest checkpoint."""
    from r2d2.storage import checkpoints

    return checkpoints.open_any(Path(run), pytest.fail).arrays


def load_and_save(run, changes=()):
    """Resumes a run that is at its limit, and so would be left alone, to see what it restores."""
    from r2d2.run import session, train
    from r2d2.run.start import opening

    def save(self, together):
        self._begin_saving(together)
        return self._saver.finish(together)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(opening, "_summary_if_finished", lambda request: None)
        patch.setattr(session.Session, "_save", save)
        return train.train(None, changes, run)


def scored(run, *arguments):
    """What `r2d2 eval --json` prints."""
    from r2d2.cli.main import main

    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(["eval", str(run), "--json", *arguments]) == 0
    return json.loads(printed.getvalue())


def files_in(folder):
    return {file: file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()}


@contextlib.contextmanager
def small_disk(size):
    """The folder `disk`, on a file system of this size."""
    Path("disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", "disk"]
    need(os.geteuid() == 0 and subprocess.run(mount).returncode == 0, "root, to mount a small disk")
    try:
        yield Path("disk")
    finally:
        subprocess.run(["umount", "--lazy", "disk"], check=True)


def fill(disk):
    subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
