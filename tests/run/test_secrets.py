"""A secret reaches the simulator, and nothing that is shared."""

from pathlib import Path

import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.load import load_config
from tests.helpers import habit
from tests.run_folders import files_in, scored

LOCKED = """
import gymnasium as gym

def make(token, more=None):
    assert type(token) is str and token == "0123-hush"
    return gym.make("CartPole-v1")

class Wrapper(gym.Wrapper):
    def __init__(self, env, key):
        super().__init__(env)
"""
SETTINGS = habit("Coin", stop__updates=2, env__time_limit=5) | {"env.id": "locked.py:make"}


@pytest.fixture(autouse=True)
def simulator(monkeypatch):
    Path("locked.py").write_text(LOCKED)
    monkeypatch.delitem(__import__("sys").modules, "locked", raising=False)
    monkeypatch.syspath_prepend(Path.cwd())


def holding(text, folder):
    return [file for file, data in files_in(folder).items() if text.encode() in data]


def test_no_free_text_reaches_tensorboard():
    more = {"url": "https://me:hush@host/x", "list": ["hush"], "password": 90210, "size": 31337}
    settings = SETTINGS | {
        "env.kwargs": {"token": "0123-hush", "more": more},
        "env.wrappers": [{"locked.py:Wrapper": {"key": "hush"}}],
        "env.tasks": {"only": {"kwargs": {"more": {"https://hush@host": "hush"}}}},
        "env.controls": {"note": "hush"},
        "eval.env_kwargs": {"more": "hush"},
    }
    r2d2.train(settings, run_dir="a")
    assert not holding("hush", "a/tensorboard") and not holding("90210", "a/tensorboard")
    assert holding("size: 31337", "a/tensorboard")


@pytest.mark.slow
def test_a_variable_is_read_at_each_start_and_stored_as_written(monkeypatch, capsys):
    for name, value in {"TOKEN": "0123-hush", "SEED": "7", "FAR": "hush-far"}.items():
        monkeypatch.setenv(name, value)
    settings = SETTINGS | {"env.kwargs": {"token": "${TOKEN}"}, "seed": "${SEED}"}
    settings["env.controls.key"] = "${TOKEN}"
    settings |= {"env.wrappers": [{"locked.py:Wrapper": {"key": "a ${TOKEN}"}}]}
    r2d2.train(settings, {"checkpoint.mirror": "${FAR}/a", "log.episodes": True}, "a")
    assert main(["record", "a", "--episodes=1", "--out=shared/data"]) == 0
    assert scored("hush-far/a", "--episodes=1") and load_config("a/config.yaml").seed == 7
    assert "seed: ${SEED}" in Path("a/config.yaml").read_text()
    monkeypatch.delenv("TOKEN")
    assert main(["export", "a", "--out=shared/policy"]) == 0  # It starts no simulator.
    for folder in "a", "hush-far", "shared":
        assert not holding("hush", folder)
    capsys.readouterr()
    assert main(["train", "--resume=a", "stop.updates=3"]) == 2
    assert "TOKEN is not set" in capsys.readouterr().err
    Path("token").write_text("0123-hush\n")
    monkeypatch.setenv("TOKEN_FILE", "token")
    assert r2d2.train(None, {"stop.updates": 3}, "a")["updates"] == 3


def test_variables_in_a_file_as_people_type_them(monkeypatch):
    monkeypatch.setenv("RATE", "1e-2")
    head = "base: cartpole-impala\n"
    Path("a.yaml").write_text(f"{head}optimizer.learning_rate: ${{RATE}}\nenv.kwargs.x: $${{RATE}}")
    config = load_config("a.yaml")
    assert (config.optimizer.learning_rate, config.env.kwargs) == (0.01, {"x": "${RATE}"})
    Path("a.yaml").write_text(head + "optimizer: {learning_rate: ${RATE}}")
    with pytest.raises(r2d2.InputError, match="a variable needs quotes"):
        load_config("a.yaml")


def test_an_error_does_not_repeat_the_arguments():
    with pytest.raises(r2d2.InputError, match="token") as raised:
        r2d2.train(SETTINGS | {"env.id": "CartPole-v1", "env.kwargs": {"token": "hush"}})
    assert "hush" not in str(raised.value)
