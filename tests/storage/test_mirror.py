"""The mirror, in a folder behind a URL. tests/run/test_services.py has it on S3."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.storage import checkpoints, mirror, trees
from r2d2.storage.remote import Remote, fetch_run
from r2d2.storage.run_folder import RunFolder
from r2d2.system.errors import InputError
from tests.helpers import arrays_of, overrides, records, toy, wait_until


@pytest.fixture
def url(tmp_path):
    return f"file://{tmp_path}/far"


def test_a_run_comes_back_whole_from_its_mirror(url, capsys):
    settings = toy("Counting", agent__name="r2d2", stop__updates=4, checkpoint__mirror=url)
    r2d2.train(settings | {"network.core": "none"}, run_dir="a")
    assert r2d2.evaluate(url, episodes=3) == r2d2.evaluate("a", episodes=3)
    np.testing.assert_equal(arrays_of("far"), arrays_of("a"))
    before = records("a")
    Path("a").rename("old")
    assert main(["train", "--resume", url, "--run-dir", "b", "stop.updates=6"]) == 0
    assert "Replay is back" in capsys.readouterr().err and records("b")[: len(before)] == before
    assert arrays_of("far")["updates"] == 6
    for source, folder in (None, "old"), (settings, "new"):
        with pytest.raises(InputError, match="another run, or a later state of this one"):
            r2d2.train(source, {"stop.updates": 9}, folder)
    again = overrides(settings | {"network.core": "none", "stop.updates": 6})
    assert main(["train", *again, "--run-dir", "c", "--resume-or-start"]) == 0
    assert "has reached stop.updates already" in capsys.readouterr().err
    assert main(["export", url, "--out", "exported"]) == 0 and r2d2.load_policy(url)
    assert main(["train", *again, "checkpoint.mirror=null", f"init.from={url}"]) == 0


def folder_with(name, updates):
    """Each checkpoint needs a file of replay of its own."""
    folder = RunFolder(Path(name))
    folder.replay.mkdir(parents=True, exist_ok=True)
    folder.record_start("", {})
    (folder.replay / f"t-0-{updates}.npz").write_text("segments")
    files = trees.to_files("ranks", [{"replay": {"chunks": [[f"t-0-{updates}.npz", 0, 1]]}}])
    checkpoints.save(folder.checkpoints, checkpoints.Checkpoint({"updates": updates}, {}, files), 1)
    return folder


def upload(url, folder, say=pytest.fail):
    own = mirror.Mirror(Remote(url), folder, True, say)
    own.claim({})
    own.close()


def test_after_every_single_write_the_mirror_holds_a_checkpoint_with_its_replay(url, monkeypatch):
    upload(url, folder_with("a", 1))
    seen, files = [], type(Remote(url).files)

    def checked(change):
        def method(*arguments, **more):
            change(*arguments, **more)
            copy = RunFolder(Path(f"copy-{len(seen)}"))
            copy.path.mkdir()
            fetch_run(Remote(url), copy)
            updates = checkpoints.newest(copy.checkpoints, pytest.fail).progress["updates"]
            seen.append(updates if (copy.replay / f"t-0-{updates}.npz").exists() else None)

        return method

    for name in "pipe_file", "mv", "rm_file":
        monkeypatch.setattr(files, name, checked(getattr(files, name)))
    for updates in 2, 3, 4:
        upload(url, folder_with("a", updates))
    assert len(seen) > 30 and seen == sorted(seen) and set(seen) == {1, 2, 3, 4}
    assert (
        len(list(Path("far/replay").iterdir())) == len(list(Path("far/checkpoints").iterdir())) == 2
    )


def test_a_failed_upload_is_told_and_tried_again(url, monkeypatch):
    monkeypatch.setattr(mirror, "_FIRST_PAUSE", 0.01)
    said = []
    own = mirror.Mirror(Remote(url), folder_with("a", 1), True, said.append)
    own.claim({})
    Path("far/replay").touch()
    own.update()
    wait_until(lambda: said)
    Path("far/replay").unlink(missing_ok=True)
    wait_until(lambda: "up to date again" in said[-1])
    own.close()
    assert "Cannot upload" in said[0] and checkpoints.listed(Path("far/checkpoints"))


def test_a_writer_stops_when_a_resume_has_taken_over(url):
    said = []
    first = mirror.Mirror(Remote(url), folder_with("a", 1), True, said.append)
    first.claim({})
    shutil.copytree("a", "b")
    upload(url, folder_with("b", 2))
    folder_with("a", 7)
    first.close()
    assert "taken over" in said[0]
    assert checkpoints.open_any(Path("far"), pytest.fail).progress["updates"] == 2


@pytest.mark.parametrize(
    ("place", "message"),
    [
        ("s3://id:se/cret@bucket/a", "holds a password"),
        ("az://box/a?sig=secret", "holds a password or a query"),
        ("nothing://a", "Protocol not known"),
        ("mine", "holds other files"),
        ("a/inside", "one in the other"),
    ],
)
def test_a_mirror_that_cannot_be_is_refused(place, message):
    Path("mine").mkdir()
    Path("mine/notes").touch()
    with pytest.raises(InputError, match=message) as raised:
        r2d2.train(toy("Counting", checkpoint__mirror=place), run_dir="a")
    assert "cret" not in str(raised.value)
