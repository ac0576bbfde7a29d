"""Compiled steps that are kept between runs."""

import os

import pytest

from r2d2.devices import cache
from tests.helpers import toy
from tests.processes import overrides, r2d2
from tests.run_folders import small_disk, summary


@pytest.mark.slow
def test_another_seed_takes_the_step_that_is_there(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "a cache"))
    monkeypatch.delenv("TF_XLA_FLAGS", raising=False)
    settings = toy("Counting", network__core="none", learner__xla=True, learner__epochs=2)
    settings |= {"curiosity.at_first": 0, "eval.at_end": False, "actors.runtime": "onnx"}
    settings |= {"actors.count": 1, "learner.prefetch": 2}  # A thread stages batches meanwhile.
    kept = []
    for seed in "1", "2":
        r2d2("train", *overrides(settings), f"seed={seed}", "stop.updates=1", "--run-dir", seed)
        kept.append({x: x.stat().st_mtime_ns for x in cache.cache_root().rglob("*.pb")})
    assert len(kept[0]) > 1 and kept[0] == kept[1] and summary("2")["updates"] == 1


def test_old_and_empty_files_go_and_a_bad_place_is_not_used(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "_MOST_BYTES", 25)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv("TF_XLA_FLAGS", "")
    cache.keep_compiled_steps()
    (folder,) = cache.cache_root().iterdir()
    for age, size in enumerate([10, 0, 10, 10]):
        (folder / f"{age}.pb").write_bytes(bytes(size))
        os.utime(folder / f"{age}.pb", (100 - age, 100 - age))
    for place in tmp_path, folder / "0.pb":
        monkeypatch.setenv("XDG_CACHE_HOME", str(place))
        monkeypatch.setenv("TF_XLA_FLAGS", "")
        cache.keep_compiled_steps()
    assert sorted(x.stem for x in folder.iterdir()) == ["0", "2"] and not os.environ["TF_XLA_FLAGS"]


def test_a_result_is_made_again_for_other_sources_or_if_it_is_cut_short(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert cache.kept(lambda: b"first", 1) == cache.kept(lambda: b"second", 1) == b"first"
    (file,) = tmp_path.rglob("*.pb")
    assert cache.kept(lambda: b"other", 2) == b"other"
    file.write_bytes(file.read_bytes()[:-1])
    assert cache.kept(lambda: b"again", 1) == b"again"


@pytest.mark.slow
def test_a_cache_that_cannot_be_written_costs_only_time(monkeypatch):
    """As under a quota, the disk says that it has room."""
    monkeypatch.delenv("TF_XLA_FLAGS", raising=False)
    settings = toy("Counting", network__core="none", learner__xla=True, actors__runtime="onnx")
    with small_disk("4G,nr_inodes=4") as disk:
        monkeypatch.setenv("XDG_CACHE_HOME", str(disk.resolve()))
        r2d2("train", *overrides(settings), "stop.updates=1", "--run-dir=a")
    assert summary("a")["updates"] == 1
