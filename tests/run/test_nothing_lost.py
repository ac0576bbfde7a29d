"""What users do to a run, and around it, costs them neither the run nor their own files."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.data.minari_files import MinariWriter
from r2d2.data.npz_files import NpzWriter
from r2d2.storage import checkpoints
from tests.helpers import habit
from tests.processes import R2D2, overrides, started, wait_until
from tests.run_folders import files_in, records, saved_replay, scored, summary

COIN = habit("Coin")
REPLAYING = COIN | {"agent.name": "r2d2", "replay.capacity": 200}
OFTEN = {"log.every_seconds": 0, "checkpoint.every_seconds": 0}
RECORD = ["record", "--random", COIN["env.id"], "--episodes=40"]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "run"
    r2d2.train(REPLAYING | OFTEN | {"stop.updates": 10}, run_dir=folder)
    return folder


@pytest.fixture
def run(finished):
    return Path(shutil.copytree(finished, "a"))


def test_files_in_the_replay_folder_that_are_not_the_runs_stay():
    main([*RECORD, "--out=a/replay", "--format=npz"])
    for number, file in enumerate(sorted(Path("a/replay").iterdir())):
        file.rename(file.with_name(f"20260101-0-{number}.npz"))  # Named as ours are.
    before = files_in("a")
    r2d2.train(REPLAYING | OFTEN | {"replay.prefill": "a/replay", "stop.updates": 30}, run_dir="a")
    assert before.items() <= files_in("a").items()


@pytest.mark.parametrize("name", ["metrics.jsonl", "summary.json", "STOP", "tensorboard", "best"])
def test_a_new_run_overwrites_nothing(name):
    Path("a").mkdir()
    Path("a", name).write_text("mine")
    with pytest.raises(r2d2.InputError, match=f"overwrite a/{name}"):
        r2d2.train(COIN, run_dir="a")
    assert Path("a", name).read_text() == "mine"


@pytest.mark.parametrize("every", [None, 10])
@pytest.mark.slow
def test_the_best_policy_outlives_a_fall_and_a_resume(every):
    settings = habit("Fickle", eval__every=every, log__window=8, optimizer__learning_rate=0.03)
    r2d2.train(settings | {"stop.updates": 70, "eval.episodes": 24}, run_dir="a")
    (best,) = checkpoints.listed(Path("a/best"))
    r2d2.train(None, ["stop.updates=150", "agent.entropy_cost=10"], "a")
    assert checkpoints.listed(Path("a/best")) == [best]
    assert scored("a", "--best")["mean_return"] > 8 > scored("a")["mean_return"]


@pytest.mark.slow
def test_a_hang_up_saves_with_no_terminal_left_and_in_the_middle_of_an_evaluation():
    settings = habit("Odd", {"habit": "endless"}, eval__every=30, eval__max_steps=10**9)
    command = [*R2D2, "train", *overrides(settings | {"log.every_seconds": 0}), "--run-dir=a"]
    terminal, its_end = os.openpty()
    with started(["env", "--default-signal=HUP", *command], stdout=its_end) as process:
        os.set_blocking(terminal, False)

        def evaluates():
            subprocess.run(["cat"], stdin=terminal, capture_output=True)
            return records("a") and records("a")[-1]["updates"] == 30

        wait_until(evaluates)
        os.close(terminal)
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 143
    os.close(its_end)
    assert summary("a")["stopped_by"] == "SIGTERM" and summary("a")["updates"] >= 30
    assert checkpoints.open_any(Path("a"), pytest.fail).progress["updates"] >= 30


@pytest.mark.slow
def test_a_finished_run_is_left_as_it_is(run, capsys):
    before = files_in(run)
    same = REPLAYING | {"stop.updates": 10}
    assert r2d2.train(same, run_dir=run, resume=True) == summary(run) | {"run_dir": "a"}
    r2d2.train(None, ["agent.discount=0.5"], run)
    assert "not used: agent.discount=0.5" in capsys.readouterr().err
    with pytest.raises(r2d2.InputError, match=r"finished run that differs in env\.time_limit"):
        r2d2.train(same | {"env.time_limit": 2}, run_dir=run, resume=True)
    for key, value in ("seed", 4), ("env.id", "CartPole-v1"):
        with pytest.raises(r2d2.InputError, match=f"holds a run with {key}="):
            r2d2.train(same | {key: value}, run_dir=run, resume=True)
    assert files_in(run) == before
    # A signal that came with the limit must not make it look unfinished, as to a sweep.
    (run / "summary.json").write_text(json.dumps(summary(run) | {"stopped_by": "SIGINT"}))
    r2d2.train(None, [], run)
    assert summary(run)["stopped_by"] == "stop.updates"


def test_an_older_checkpoint_goes_on_in_a_new_folder(run, capsys):
    before, older = files_in(run), checkpoints.listed(run / "checkpoints")[-2]
    assert main(["train", "--resume", str(older), "--run-dir=b", "stop.updates=12"]) == 0
    assert json.loads(Path("b/starts.json").read_text())[-1]["updates"] == 9
    said = capsys.readouterr().err
    assert "Replay is back" in said and "missing" not in said
    assert summary("b")["updates"] == 12 and files_in(run) == before


@pytest.mark.slow
@pytest.mark.parametrize("deleted", [False, True])
def test_a_folder_that_is_renamed_or_deleted_under_a_run_ends_up_whole(deleted):
    def meddle(record):
        if record["updates"] == 5:
            shutil.rmtree("a") if deleted else Path("a").rename("b")

    settings = REPLAYING | OFTEN | {"stop.updates": 60, "log.episodes": True}
    r2d2.train(settings, run_dir="a", callbacks=[meddle])
    (folder,) = Path().iterdir()
    assert folder.name == "ab"[not deleted] and len(saved_replay(folder)) > 25
    assert r2d2.train(None, ["stop.updates=62"], folder)["updates"] == 62


@pytest.mark.parametrize("out", [".", "link"])
@pytest.mark.parametrize(("kind", "writer"), [("npz", NpzWriter), ("minari", MinariWriter)])
def test_record_keeps_its_episodes_on_ctrl_c_wherever_it_writes(out, kind, writer, monkeypatch):
    Path("empty").mkdir()
    Path("link").symlink_to("empty")
    target, write = Path("empty").resolve(), writer.write

    def interrupted(self, episode):
        monkeypatch.setattr(writer, "write", write)
        signal.raise_signal(signal.SIGINT)
        write(self, episode)

    monkeypatch.setattr(writer, "write", interrupted)
    monkeypatch.chdir(target if out == "." else ".")
    assert main([*RECORD, f"--out={out}", f"--format={kind}"]) == 130
    if kind == "npz":
        assert [len(np.load(file)["rewards"]) for file in target.iterdir()] == [10] * 32
    else:
        assert json.loads((target / "data/metadata.json").read_text())["total_episodes"] == 32


@pytest.mark.parametrize("where", ["file/x", "/proc/x", "folder"])
@pytest.mark.parametrize("command", ["train", "record", "export", "plot", "eval"])
def test_an_output_that_cannot_be_written_is_refused_before_the_work(
    finished, command, where, capsys
):
    Path("file").touch()
    suffix = ".onnx" if command == "export" else ".gif"
    Path(f"folder{suffix}").mkdir()
    Path(f"folder{suffix}/config.yaml").touch()
    arguments = {
        "train": [*overrides(COIN), "--run-dir"],
        "record": [finished, "--episodes=1000000", "--out"],
        "export": [finished, "--out"],
        "plot": [finished, "--out"],
        "eval": [finished, "--episodes=1000000", "--video"],
    }[command]
    assert main([command, *map(str, arguments), where + suffix]) == 2
    assert f"Choose another {arguments[-1]}" in capsys.readouterr().err
