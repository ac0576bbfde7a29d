"""Replay, recordings and mirrors know their problem and their run."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.secrets import without_secrets
from r2d2.data import datasets
from r2d2.storage import checkpoints
from tests.helpers import TOYS, toy
from tests.processes import overrides
from tests.run_folders import files_in, saved_replay

PAID = toy("Paid", agent__name="r2d2", network__core="none", stop__updates=4, log__window=4)


def rewards_in(folder):
    names = checkpoints.replay_named(checkpoints.open_any(Path(folder), print).files["ranks.json"])
    return {x for name in names for x in np.load(f"{folder}/replay/{name}")["reward"].flat} - {0}


def bests(folder):
    return {
        str(file.relative_to(folder)): data for file, data in files_in(f"{folder}/best").items()
    }


@pytest.mark.slow
def test_after_a_change_of_simulator_replay_is_set_aside_and_the_mirror_has_the_new_best(capsys):
    r2d2.train(PAID | {"checkpoint.mirror": "far"}, run_dir="a")
    before = saved_replay("a")
    for updates in 8, 12, 16:  # Enough for the run to drop the checkpoint of before.
        r2d2.train(None, {"env.kwargs.pay": -1, "stop.updates": updates}, "a")
    assert rewards_in("a") == {-1} and rewards_in("far/earlier/updates-4") == {1}
    assert bests("far") == bests("a") and len(list(Path("far/best").iterdir())) == 2
    assert r2d2.evaluate(Path("far").resolve().as_uri(), best=True, episodes=2)["returns"] == [
        -1,
        -1,
    ]

    (advice,) = re.findall(r"r2d2 (train --resume \S+ --run-dir NEW)", capsys.readouterr().err)
    kept = ["env.kwargs.pay=-1", "replay.carry_over=true", "stop.updates=8"]
    assert main([*shlex.split(advice), *kept]) == 0
    assert rewards_in("NEW") == {1, -1} and before.keys() <= saved_replay("NEW").keys()
    r2d2.train(None, {"env.kwargs.pay": 3, "stop.updates": 12}, "NEW")
    assert rewards_in("NEW") == {3}


PUMP = """
from tests.toys import Paid

def make(pay, token=None):
    return Paid(float(pay))
"""


@pytest.fixture
def pump(monkeypatch):
    Path("pumping.py").write_text(PUMP)
    monkeypatch.delitem(__import__("sys").modules, "pumping", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.setenv("PAY", "31337")
    monkeypatch.setenv("TOKEN", "first")
    return PAID | {
        "env.id": "pumping.py:make",
        "env.kwargs": {"pay": "${PAY}", "token": "${TOKEN}"},
    }


@pytest.mark.slow
def test_a_variable_or_an_edit_is_a_change_and_a_new_token_is_none(pump, monkeypatch, capsys):
    def sets_aside(updates):
        r2d2.train(None, {"stop.updates": updates}, "a")
        return "Replay is set aside" in capsys.readouterr().err

    r2d2.train(pump, run_dir="a")
    monkeypatch.setenv("TOKEN", "second")
    assert not sets_aside(5)
    monkeypatch.setenv("PAY", "2")
    assert sets_aside(6) and rewards_in("a") == {2}
    Path("pumping.py").write_text(PUMP + "    from physics import GRAVITY")
    assert sets_aside(7)
    Path("physics.py").write_text("GRAVITY = 10")
    assert not sets_aside(8)
    Path("physics.py").write_text("GRAVITY = 9")
    assert sets_aside(9)
    monkeypatch.setenv("PAY", "3")
    r2d2.train(None, {"stop.updates": 10, "env.host_variables": ["PAY"]}, "a")
    assert "set aside" not in capsys.readouterr().err


@pytest.mark.parametrize(
    ("tree", "hidden"),
    [
        ({"kwargs": {"args": ["--password", "hush"]}}, True),
        ({"kwargs": {"command": "sim --api-token hush"}}, True),
        ({"kwargs": {"authtoken": "hush"}}, True),
        ({"kwargs": {"api_key": "hush"}}, True),
        ({"kwargs": {"key": "hush-4711"}}, True),
        ({"kwargs": {"obs_key": "hush", "args": ["--level", "hush"]}}, False),
        ({"tasks": {"DoorKey": {"id": "hush-v0"}, "secret_door": {"id": "hush"}}}, False),
    ],
)
def test_what_is_taken_for_a_secret(tree, hidden):
    assert ("hush" not in str(without_secrets(tree))) if hidden else without_secrets(tree) == tree


@pytest.mark.slow
def test_an_evaluated_best_policy_outlives_a_training_return():
    r2d2.train(PAID, run_dir="a")
    (best,) = checkpoints.listed(Path("a/best"))
    manifest = json.loads((best / checkpoints.MANIFEST).read_text())
    manifest["progress"]["score"] = 0.5
    (best / checkpoints.MANIFEST).write_text(json.dumps(manifest))
    r2d2.train(None, {"stop.updates": 8, "eval.at_end": False}, "a")
    assert checkpoints.listed(Path("a/best")) == [best]


def test_demonstrations_that_would_not_be_used_are_refused():
    with pytest.raises(r2d2.InputError, match=r"Set demos\.ratio=0\.25"):
        r2d2.train(PAID | {"demos.path": "."})


@pytest.mark.slow
def test_compare_tells_apart_runs_that_differ_in_a_variable(pump, monkeypatch, capsys):
    for seed, pay in enumerate(["1.0000001", "1.0000001", "1.0000002"]):
        monkeypatch.setenv("PAY", pay)
        monkeypatch.setenv("TOKEN", f"token-{seed}")
        r2d2.train(
            pump | {"seed": seed, "stop.updates": 1, "eval.at_end": False}, run_dir=f"runs/{seed}"
        )
    capsys.readouterr()
    assert main(["compare", "runs", "--json"]) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert sorted(group["seeds"] for group in groups) == [[0, 1], [2]]
    settings = [
        x
        for name in ("config.yaml", "starts.json", "sources.json")
        for x in Path("runs").rglob(name)
    ]
    assert settings and not any("1.000000" in file.read_text() for file in settings)


@pytest.mark.slow
def test_no_other_run_takes_a_mirror_over(pump, monkeypatch, capsys):
    same = ["train", *overrides(pump), "checkpoint.mirror=far", "--resume-or-start"]
    assert main([*same, "--run-dir=a"]) == 0
    before = files_in("far")
    for change in (
        "seed=1",
        "optimizer.learning_rate=0.5",
        "env.kwargs.pay=2",
        f"env.id={TOYS}:Paid",
    ):
        assert main([*same, change, "stop.updates=9", "--run-dir=b"]) == 2
        assert "holds another run" in capsys.readouterr().err and not Path("b").exists()
    with monkeypatch.context() as patch:
        patch.setenv("PAY", "2")
        assert main([*same, "stop.updates=9", "--run-dir=b"]) == 2
    assert files_in("far") == before
    assert main([*same, "stop.updates=6", "actors.envs=2", "--run-dir=b"]) == 0


@pytest.mark.slow
def test_a_literal_secret_stays_out_of_the_mirror_and_the_run_still_comes_back(
    pump, monkeypatch, capsys
):
    secrets = {"env.kwargs": {"pay": 1, "token": {"a": "hush", "pin": 90210}}, "log.episodes": True}
    secrets["env.controls"] = {
        "url": "https://me:hush@host/x",
        "header": "Bearer hush",
        "size": 31337,
    }
    same = ["train", *overrides(pump | secrets), "checkpoint.mirror=far", "--resume-or-start"]
    assert main([*same, "--run-dir=a"]) == 0
    assert not [x for x, data in files_in("far").items() if b"hush" in data or b"90210" in data]
    assert (
        "hush" in Path("a/config.yaml").read_text()
        and "31337" in Path("far/config.yaml").read_text()
    )
    assert main([*same, "--run-dir=b", "stop.updates=6"]) == 0
    assert "Replay is back" in capsys.readouterr().err

    resume = ["train", "--resume", Path("far").resolve().as_uri(), "--run-dir=c", "stop.updates=8"]
    assert main(resume) == 2
    for name in re.findall(r"R2D2_SECRET_\w+", Path("far/config.yaml").read_text()):
        monkeypatch.setenv(name, "hush")
    assert main(resume) == 0 and "Replay is back" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["npz", "minari"])
def test_a_recording_of_another_problem_is_named(kind, capsys, monkeypatch):
    recorded = [f"{TOYS}:Paid", "env.kwargs.pay=2", "--episodes=3", f"--format={kind}"]
    assert main(["record", "--random", *recorded, "--out=data"]) == 0
    settings = PAID | {"demos.path": "data", "demos.ratio": 1, "stop.updates": 1}
    monkeypatch.setattr(datasets, "PATIENCE_SECONDS", 0)
    r2d2.train(settings | {"env.kwargs.pay": 2})
    said = capsys.readouterr().err
    assert "was recorded on" not in said and said.count("3 episodes so far") == 2
    r2d2.train(settings | {"env.kwargs.pay": -1})
    said = capsys.readouterr().err
    assert said.count("was recorded on Paid with pay=2, and this run is of Paid with pay=-1") == 1
