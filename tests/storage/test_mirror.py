"""The mirror, in a folder behind a URL. tests/run/test_services.py has it on S3."""

import itertools
import shutil
from pathlib import Path

import fsspec
import numpy as np
import pytest
from fsspec.implementations.local import LocalFileSystem

import r2d2
from r2d2.cli.main import main
from r2d2.errors import InputError
from r2d2.storage import checkpoints, mirror, trees
from r2d2.storage.remote import Remote, fetch_run
from r2d2.storage.run_folder import RunFolder
from tests.helpers import toy
from tests.processes import overrides, wait_until
from tests.run_folders import arrays_of, files_in, records


@pytest.fixture
def url(tmp_path):
    return f"file://{tmp_path}/far"


@pytest.mark.slow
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
    folder.record_start("format: 4", {})
    (folder.replay / f"t-0-{updates}.npz").write_text("segments")
    files = trees.to_files("ranks", [{"replay": {"chunks": [[f"t-0-{updates}.npz", 0, 1]]}}])
    files["config.yaml"] = b"format: 4"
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


def test_only_the_runs_own_files_leave_and_the_users_stay_on_both_sides(url):
    folder = folder_with("a", 1)
    (place,) = checkpoints.listed(folder.checkpoints)
    for where in "a", "a/tensorboard", "a/episodes", "a/code", place:
        Path(where).mkdir(exist_ok=True)
        Path(where, "private.npz").touch()
    upload(url, folder)
    assert not list(Path("far").rglob("private*"))
    for where in "replay", "checkpoints":
        Path("far", where, "notes").touch()
    for updates in 2, 3:
        upload(url, folder_with("a", updates))
    assert len(list(Path("far").rglob("notes"))) == 2


@pytest.mark.parametrize("chain", ["", "simplecache::"])
def test_a_url_inside_the_runs_folder_is_refused(chain, tmp_path):
    with pytest.raises(InputError, match="one in the other"):
        inside = f"{chain}file://{tmp_path}/a/copy"
        r2d2.train(toy("Counting", checkpoint__mirror=inside, stop__updates=1), run_dir="a")


def test_a_run_whose_last_upload_fails_exits_1_and_the_advice_uploads_it(url, monkeypatch, capsys):
    def full(self, name, data, **how):
        if name.startswith("checkpoints"):
            raise OSError("no room")
        write(self, name, data, **how)

    write, settings = Remote.write, toy("Counting", network__core="none", stop__updates=1)
    with monkeypatch.context() as patch:
        patch.setattr(Remote, "write", full)
        patch.setattr(mirror, "_FIRST_PAUSE", 0.01)
        assert main(["train", *overrides(settings), f"checkpoint.mirror={url}", "--run-dir=a"]) == 1
        advice = capsys.readouterr().err.rpartition("r2d2 ")[2].split()
        assert main(advice) == 1
    assert main(advice) == 0 and arrays_of("far")["updates"] == 1


@pytest.mark.parametrize("folder", ["far", "checkpoints", "updates-2", "replay"])
def test_a_listing_that_fails_is_not_taken_for_an_empty_one(folder, url, monkeypatch):
    def flaky(self, path, *arguments, **more):
        if path.endswith(folder) and next(calls) == failing:
            raise OSError("the network is down")
        return ls(self, path, *arguments, **more)

    for updates in 1, 2:
        upload(url, folder_with("a", updates))
    ls, before = LocalFileSystem.ls, files_in("far/replay")
    monkeypatch.setattr(LocalFileSystem, "ls", flaky)
    monkeypatch.setattr(mirror, "_FIRST_PAUSE", 0.01)
    calls, failing = itertools.count(), 2  # The one before pruning.
    upload(url, RunFolder(Path("a")), print)
    assert files_in("far/replay") == before
    calls, failing = itertools.count(), 0
    Path("b").mkdir()
    with pytest.raises(InputError, match="the network is down"):
        fetch_run(Remote(url), RunFolder(Path("b")))


def test_a_cache_in_the_url_serves_no_old_file(url):
    cached = Remote(f"simplecache::{url}")
    for text in b"old", b"new":
        Remote(url).replace("file", text)
        assert cached.read("file") == text


class Plain(LocalFileSystem):
    """A store without conditional writes, whose connections can be cut for good."""

    protocol, cut = "plain", 0

    def __init__(self, **options):
        super().__init__()
        self.began = Plain.cut

    @classmethod
    def _strip_protocol(cls, path):
        return LocalFileSystem._strip_protocol(str(path).removeprefix("plain://"))

    def pipe_file(self, path, value, mode="overwrite", **more):
        if mode == "create" or self.began != Plain.cut:
            raise OSError("501 Not Implemented" if mode == "create" else "Socket is closed")
        super().pipe_file(path, value)


def test_a_store_without_conditional_writes_works_and_is_connected_to_again(tmp_path, monkeypatch):
    fsspec.register_implementation("plain", Plain, clobber=True)
    monkeypatch.setattr(mirror, "_FIRST_PAUSE", 0.01)
    own = mirror.Mirror(Remote(f"plain://{tmp_path}/far"), folder_with("a", 1), True, print)
    own.claim({})
    Plain.cut += 1
    own.close()
    assert checkpoints.listed(Path("far/checkpoints"))


def test_the_users_options_for_s3_stand(monkeypatch):
    users = {"read_timeout": 99, "signature_version": "s3"}
    monkeypatch.setitem(fsspec.config.conf, "s3", {"config_kwargs": users})
    assert users.items() < Remote("s3://bucket/a").files.config_kwargs.items()
