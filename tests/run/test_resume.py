"""Restarts, in the serial placement."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import r2d2
from r2d2.actor.local import LocalActors
from r2d2.cli.main import main
from r2d2.storage import checkpoints
from tests.helpers import ROOT, toy
from tests.run_folders import fill, load_and_save, records, saved_replay, small_disk, summary

REPLAYING = toy("Frames", agent__name="r2d2", replay__capacity=240, sequence__stride=3)
REPLAYING |= {"network.torso": "mlp", "sequence.burn_in": 2}


def newest(run):
    return checkpoints.open_any(Path(run), pytest.fail)


@pytest.fixture(scope="module")
def stopped(tmp_path_factory):
    """A run whose replay has wrapped around."""
    folder = tmp_path_factory.mktemp("stopped") / "run"
    r2d2.train(REPLAYING | {"stop.updates": 80, "checkpoint.every_seconds": 0}, run_dir=folder)
    return folder


@pytest.fixture
def copy(stopped):
    return Path(shutil.copytree(stopped, "a"))


@pytest.mark.parametrize(
    "settings",
    [
        toy("Counting", env__normalize_observations=True, network__core="none"),
        REPLAYING | {"agent.target_every": 7, "demos.ratio": 0.3, "replay.ratio": 3},
        toy("Counting", agent__name="ppo", network__core="none", curiosity__kind="error")
        | {"auxiliary.reconstruction": 1, "learner.epochs": 2, "learner.minibatches": 2},
        toy("Steering", agent__name="naf", network__core="none", replay__capacity=240),
        toy("Counting", network__encoder=f"{ROOT}/tests/networks/own_code.py:noisy")
        | {"agent.name": f"{ROOT}/examples/two_networks.py:SeparateCritic", "network.core": "none"}
        | {"learner.terms": f"{ROOT}/examples/distillation.py:Distillation"},
    ],
    ids=["impala", "r2d2", "ppo", "naf", "own"],
)
@pytest.mark.slow
def test_a_restart_changes_no_bit(settings, monkeypatch):
    settings = settings | {"optimizer.learning_rate": {"start": 1e-2, "end": 0, "steps": 2000}}
    if "demos.ratio" in settings:
        settings["demos.path"] = "demos"
        main(
            [
                "record",
                "--random",
                settings["env.id"],
                "--episodes=6",
                "--out=demos",
                "--format=npz",
            ]
        )
    rollouts, make = [], LocalActors.next_rollout

    def kept(self, timeout):
        rollouts.append(make(self, timeout))
        return rollouts[-1]

    monkeypatch.setattr(LocalActors, "next_rollout", kept)
    whole = r2d2.train(settings | {"stop.updates": 80}, run_dir="whole")
    monkeypatch.setattr(LocalActors, "next_rollout", lambda self, timeout: rollouts.pop(0))
    r2d2.train(settings | {"stop.updates": 40}, run_dir="parts")
    copies = []

    def note_a_copy(record):
        arrays = newest("parts").arrays
        if np.array_equal(arrays.get("agent.target/core/0"), arrays.get("weights.core/0", 0)):
            copies.append(int(arrays["updates"]))

    often = ["log.every_seconds=0", "checkpoint.every_seconds=0"] * ("demos.ratio" in settings)
    parts = r2d2.train(None, ["stop.updates=80", *often], "parts", [note_a_copy])

    assert not rollouts
    np.testing.assert_equal(newest("parts").arrays, newest("whole").arrays)
    for name in "env_steps", "trained_steps", "episodes", "train_return":
        assert parts[name] == whole[name]
    if "demos.ratio" in settings:
        assert saved_replay("parts") == saved_replay("whole")
        assert copies == [42, 49, 56, 63, 70, 77]


@pytest.mark.slow
def test_replay_survives_a_move_and_fewer_environments_and_is_not_written_again(copy, stopped):
    before, files = saved_replay(copy), {file.name for file in copy.glob("replay/*.npz")}
    assert len(before) > 70 and len(set(before.values())) > 50
    logged = records(copy)
    load_and_save(copy, ["actors.envs=1"])
    assert saved_replay(copy) == before and records(copy) == logged
    assert {file.name for file in copy.glob("replay/*.npz")} <= files
    stored = sum(len(np.load(file)["stream"]) for file in stopped.glob("replay/*.npz"))
    assert stored < 1.3 * len(before)  # What replay has dropped has left the disk too.


def test_new_streams_do_not_join_the_stored_ones(copy):
    r2d2.train(None, ["stop.updates=90"], copy)
    streams = {x for file in copy.glob("replay/*.npz") for x in np.load(file)["stream"].tolist()}
    assert len(streams) == 8


def test_missing_and_damaged_files_are_reported_and_the_rest_is_kept(copy, capsys):
    before = saved_replay(copy)
    chunks = json.loads(newest(copy).files["ranks.json"])[0]["replay"]["chunks"]
    (copy / "replay" / chunks[2][0]).unlink()
    damaged = bytearray((copy / "replay" / chunks[4][0]).read_bytes())
    damaged[damaged.index(b"NUMPY") + 130] ^= 0xFF
    (copy / "replay" / chunks[4][0]).write_bytes(damaged)
    load_and_save(copy)
    said, after = capsys.readouterr().err, saved_replay(copy)
    assert "shard of rank 0 is missing" in said and f"{chunks[4][0]} is damaged" in said
    lost = sum(end - first for _, first, end in (chunks[2], chunks[4]))
    assert after.items() <= before.items() and len(after) == len(before) - lost


def test_the_checkpoint_before_a_damaged_one_has_its_replay(copy, capsys):
    (checkpoints.listed(copy / "checkpoints")[-1] / "variables.npz").write_bytes(b"")
    assert r2d2.train(None, [], copy)["updates"] == 80
    said = capsys.readouterr().err
    assert "is damaged" in said and "Replay is back" in said and "missing" not in said
    assert json.loads((copy / "starts.json").read_text())[1]["updates"] == 79


@pytest.mark.parametrize(
    "change",
    ["sequence.length=9", "network.core=gru", "optimizer.name=sgd", "env.kwargs={side: 7}"],
)
def test_an_override_that_the_state_cannot_take_is_refused_by_name(copy, change):
    before = {file: file.read_bytes() for file in copy.rglob("*") if file.is_file()}
    with pytest.raises(r2d2.InputError, match=f"^{change.split('=')[0]} cannot change"):
        r2d2.train(None, [change, "stop.updates=90"], copy)
    assert before == {file: file.read_bytes() for file in before}


def test_a_run_that_has_lost_its_checkpoints_is_not_started_again(copy):
    shutil.rmtree(copy / "checkpoints")
    with pytest.raises(r2d2.InputError, match="Put its checkpoints back"):
        r2d2.train(None, [], copy)
    assert records(copy) and list(copy.glob("replay/*.npz"))


@pytest.mark.slow
def test_a_full_disk_ends_nothing_and_spoils_nothing(capsys):
    filler, run = Path("disk/filler"), Path("disk/run")

    def fill_and_free(record):
        if record["updates"] in (10, 70):
            fill("disk")
        elif record["updates"] == 50:
            filler.unlink()

    often = {"log.every_seconds": 0, "checkpoint.every_seconds": 0, "log.episodes": True}
    with small_disk("16m"):
        with pytest.raises(r2d2.RunError, match="make room, then resume"):
            r2d2.train(REPLAYING | often | {"stop.updates": 80}, [], run, [fill_and_free])
        said = capsys.readouterr().err
        for what in "replay", "checkpoints", "metrics.jsonl", "tensorboard", "episodes":
            assert f"{what}: [Errno 28]" in said
        assert newest(run).progress["updates"] == 69
        filler.unlink()
        r2d2.train(None, [], run)
        assert "missing" not in capsys.readouterr().err and summary(run)["updates"] == 80
        lines = [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
        events = EventAccumulator(str(run / "tensorboard")).Reload().Scalars("progress/updates")
        for updates in [line["updates"] for line in lines], [event.value for event in events]:
            assert {5, 60, 80} <= set(updates) and 40 not in updates and updates == sorted(updates)


@pytest.mark.slow
def test_a_run_in_format_1_opens_whole(capsys):
    run = Path(shutil.copytree(ROOT / "tests/fixtures/format-1", "a"))
    expected = json.loads((ROOT / "tests/fixtures/format-1.json").read_text())
    policy = r2d2.load_policy(run, greedy=True)
    assert [policy.act(np.float32(x), 1.0) for x in expected["observations"]] == expected["actions"]
    assert set(expected["actions"]) == {0, 1}
    arrays, replay = newest(run).arrays, saved_replay(run)
    load_and_save(run)
    assert expected["said"] in capsys.readouterr().err and saved_replay(run) == replay
    np.testing.assert_equal(newest(run).arrays, arrays)
    assert r2d2.train(None, {"stop.updates": 60}, run)["updates"] == 60
