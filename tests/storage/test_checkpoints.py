import errno
import json
from pathlib import Path

import numpy as np
import pytest

from r2d2.errors import InputError
from r2d2.storage import checkpoints


def save(updates, score=None):
    progress = {"updates": updates, "score": score}
    content = checkpoints.Checkpoint(progress, {"w": np.full(99, updates)}, {"a": b"text"})
    return checkpoints.save(Path("saved"), content, keep=2)


def test_the_newest_and_the_best_are_kept():
    for updates, score in enumerate([None, 5, 9, 3, None, 4]):
        save(updates, score)
    kept = [checkpoints.load(path).arrays["w"][0] for path in checkpoints.listed(Path("saved"))]
    assert kept == [2, 4, 5] and checkpoints.best(Path("saved")).name == "000002-updates-2"


@pytest.mark.parametrize("name", ["variables.npz", "checkpoint.json", "a"])
def test_a_damaged_one_is_reported_and_the_one_before_is_used(name):
    first, said = save(1), []
    (save(2) / name).write_bytes(b"{")
    assert checkpoints.newest(Path("saved"), said.append).progress["updates"] == 1
    assert "000001-updates-2 is damaged" in said[0]
    (first / name).unlink()
    with pytest.raises(InputError, match="Every checkpoint"):
        checkpoints.newest(Path("saved"), said.append)


def test_a_save_that_fails_leaves_the_one_before(monkeypatch):
    save(1)

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        save(2)
    assert checkpoints.newest(Path("saved"), pytest.fail).progress["updates"] == 1


def test_a_later_format_is_refused():
    manifest = save(1) / "checkpoint.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        checkpoints.newest(Path("saved"), pytest.fail)


def test_one_is_kept_for_good_in_each_span_of_hours():
    def save_at(minutes, every_hours):
        content = checkpoints.Checkpoint({"updates": minutes, "seconds": 60 * minutes}, {}, {})
        checkpoints.save(Path("saved"), content, 1, every_hours)
        return [int(path.name.split("-")[-1]) for path in checkpoints.listed(Path("saved"))]

    kept = [save_at(minutes, 2) for minutes in range(50, 451, 50)]
    assert kept[-1] == [150, 250, 400, 450]
    assert save_at(900, None) == [150, 250, 400, 900]


def test_a_read_that_fails_is_not_damage_and_removes_nothing(monkeypatch):
    def failing(path, *arguments, **more):
        raise OSError(errno.EIO, "Input/output error")

    def save(updates):
        content = checkpoints.Checkpoint({"updates": updates, "seconds": 4000 * updates}, {}, {})
        checkpoints.save(Path("all"), content, keep=1, every_hours=1)

    save(1), save(2)
    with monkeypatch.context() as patch:
        patch.setattr(Path, "read_text", failing)
        with pytest.raises(RuntimeError, match="Input/output error"):
            checkpoints.newest(Path("all"), print)
        with pytest.raises(OSError):
            save(3)
    assert len(checkpoints.listed(Path("all"))) == 2
