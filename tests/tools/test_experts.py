"""Scripted policies as demonstrations, and scores from Python."""

from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from tests.helpers import ROOT, toy
from tests.run_folders import scored

SCRIPTS = """
class Counter:
    def reset(self):
        self.steps = 0
    def act(self, observation):
        self.steps += 1
        return self.steps % 2
def legal(observation, info):
    return info["action_mask"].argmax()
def illegal(observation):
    return 5
def outside(observation):
    return 2
def silent(observation):
    pass
def broken(observation):
    return 1 / 0
"""


def record(name, env, out, *more):
    Path("expert_scripts.py").write_text(SCRIPTS)
    policy = name if ":" in name else f"{Path('expert_scripts.py')}:{name}"
    return main(["record", "--policy", policy, env, "--episodes=4", "--out", out, *more])


@pytest.fixture(autouse=True)
def scripts_are_imported_anew(monkeypatch):
    import sys

    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("expert_scripts", None)


def test_a_function_and_a_class_are_recorded_and_trained_on_together(capsys):
    assert (
        record(f"{ROOT}/examples/controller.py:lean", "cartpole-r2d2", "lean", "--format=npz") == 0
    )
    assert record("Counter", "env.id=CartPole-v1", "counter", "--format=npz") == 0
    for episode in map(np.load, Path("lean").iterdir()):
        assert (episode["actions"] == (episode["observations"][:-1, 3] > 0)).all()
    for episode in map(np.load, Path("counter").iterdir()):
        assert episode["actions"].tolist() == [(n + 1) % 2 for n in range(len(episode["rewards"]))]
    settings = toy("CartPole-v1", agent__name="bc", stop__updates=2, network__core="none")
    r2d2.train(settings | {"demos.path": ["lean", "counter"], "demos.limit": 3}, run_dir="a")
    assert capsys.readouterr().err.count("Loaded 3 episodes") == 2
    expected = scored("a", "env.time_limit=15", "--episodes=7", "--seed=3")
    assert r2d2.evaluate("a", ["env.time_limit=15"], episodes=7, seed=3) == expected
    with pytest.raises(r2d2.InputError, match="at least 1"):
        r2d2.evaluate("a", episodes=0)


def test_a_script_gets_the_mask_in_info():
    assert record("legal", "env.id=Taxi-v4", "taxi") == 0
    assert "expert_scripts.py:legal" in Path("taxi/data/metadata.json").read_text()


@pytest.mark.parametrize(
    ("name", "env", "message"),
    [
        ("illegal", "Taxi-v4", "an action that the mask forbids"),
        ("outside", "CartPole-v1", "outside its space: it holds 2"),
        ("silent", "CartPole-v1", "action is None"),
        ("broken", "CartPole-v1", "expert_scripts.py:17"),
    ],
)
def test_a_scripts_mistakes_are_named(name, env, message, capsys):
    assert record(name, f"env.id={env}", "out") == 2
    assert message in capsys.readouterr().err
