"""A small task is learned on each kind of space. The task itself checks every action it gets."""

from pathlib import Path

import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.tools.evaluate import score
from r2d2.tools.load import open_trained
from tests.helpers import ROOT, toy

pytestmark = pytest.mark.slow


def quiz(agent, shown, taken, mask=None, **settings):
    if agent == "r2d2":  # It stops by its training return, which a high ε holds down.
        settings |= {"agent.epsilon": 0.4}
    return toy(
        "Quiz",
        env__id=f"{ROOT}/tests/quizzes.py:Quiz",
        env__kwargs={"shown": shown, "taken": taken, "mask": mask},
        env__normalize_observations=shown == "far",
        agent__name=agent,
        actors__runtime="onnx",
        actors__envs=8,
        learner__batch_size=8,
        network__core="none",
        network__hidden=[32],
        optimizer__learning_rate=3e-4 if shown == "picture" else 1e-2,
        stop__score=0.9,
        stop__updates=1500,
        **settings,
    )


@pytest.mark.parametrize(
    ("agent", "shown", "taken", "mask"),
    [
        ("impala", "float", "discrete", "observation"),
        ("impala", "far", "multi", "info"),
        ("impala", "integer", "binary", None),
        ("impala", "discrete", "box", None),
        ("impala", "multi", "scalar", None),
        ("impala", "binary", "mixed", None),
        ("impala", "grid", "choices", None),
        ("r2d2", "picture", "discrete", "info"),
        ("r2d2", "discrete", "multi", "observation"),
        ("r2d2", "binary", "binary", None),
        ("r2d2", "nested", "choices", None),
    ],
)
def test_it_is_learned(agent, shown, taken, mask):
    assert r2d2.train(quiz(agent, shown, taken, mask), run_dir="a")["stopped_by"] == "stop.score"
    assert score(open_trained("a", ["eval.greedy=true"]), 50, 1)["mean_return"] > 0.88


@pytest.mark.parametrize(
    ("kind", "taken", "mask"), [("minari", "multi", "observation"), ("npz", "choices", None)]
)
def test_nested_spaces_are_learned_from_demonstrations(kind, taken, mask):
    settings = quiz("r2d2", "nested", taken, mask)
    command = [
        "--random",
        settings["env.id"],
        f"env.kwargs={settings['env.kwargs']}".replace("None", "null"),
    ]
    assert main(["record", *command, "--episodes=150", "--out=demos", "--format", kind]) == 0
    offline = {"demos.path": "demos", "demos.ratio": 1, "eval.every": 20, "learner.batch_size": 32}
    assert r2d2.train(settings | offline, run_dir="a")["stopped_by"] == "stop.score"


def test_r2d2_refuses_continuous_actions():
    with pytest.raises(r2d2.InputError, match="needs discrete actions"):
        r2d2.train(quiz("r2d2", "float", "mixed"), run_dir="a")
    assert not Path("a").exists()
