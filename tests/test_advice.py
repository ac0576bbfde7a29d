"""An error's advice, followed as it is written, leads to a run that starts."""

import re
import shlex
from pathlib import Path

import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.run.start.request import checked_config
from tests.helpers import ROOT, habit, toy
from tests.processes import overrides

COIN, ONE = habit("Coin"), {"stop.updates": 1}
CLONE = {"agent.name": "bc", "demos.path": "data"}
_SETTING = r"[a-z]+\.[a-z_]+=(?:'[^']*'|[\w-]+(?:\.\d+)?)"


def advice_for(start, settings):
    """The settings in the first sentence that tells the user to set some."""
    with pytest.raises(r2d2.InputError) as raised:
        start(settings, [])
    sentence = re.search(rf"(?:[Ss]et|as in) ({_SETTING})", str(raised.value))
    assert sentence, raised.value
    return shlex.split(sentence[1])


@pytest.mark.parametrize(
    "wrong",
    [
        {"env.id": ""},
        {"sequence.stride": 9},
        {"agent.name": "r2d2", "env.critic_keys": ["x"]},
        {"agent.name": "r2d2", "replay.capacity": 50},
        {"init.parts": ["core"]},
        {"agent.name": "r2d2", "mix.fresh": 1, "replay.prefill": "data"},
        CLONE | {"replay.prefill": "data"},
        CLONE | {"stop.env_steps": 9},
        CLONE | {"stop.score": 9},
        CLONE | {"env.id": "", "eval.every": 5},
        {"learner.minibatches": 9},
        {"actors.lockstep": True, "learner.mode": "async"},
        {"agent.name": "a2c", "learner.mode": "async"},
        {"agent.name": "a2c", "mix.fresh": 0.5},
        {"actors.device": "gpu", "actors.runtime": "onnx"},
        {"ray.address": "127.0.0.1:1"},
        {"env.native": True, "env.controls": {"x": 1}},
        {"env.curriculum": "progress", "env.tasks": {"a": {"score": 1}, "b": {}}},
        {"network.model": "a.py:A", "network.encoder": "a.py:b"},
        {"network.encoder": "a.py:b", "network.torso": "dqn"},
        {"env.id": "ALE/Pong-v5", "env.controls": {"x": 1}},
    ],
    ids=lambda wrong: "+".join(wrong),
)
def test_for_settings_that_contradict_each_other(wrong):
    assert checked_config(COIN | wrong, advice_for(checked_config, COIN | wrong))


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        COIN | {"agent.name": "sac"},
        COIN | {"agent.name": "naf"},
        COIN | {"env.native": True},
        COIN | {"env.observation_keys": ["x"]},
        toy("Steering", agent__name="r2d2", network__core="none"),
        toy("Steering", agent__name="casa", network__core="none"),
        COIN | {"env.id": "tests.kinds:Parallel", "env.kwargs": {"key": "avail_actions"}},
        COIN | {"env.id": f"{ROOT}/tests/games.py:Signal"},
    ],
    ids=lambda x: f"{x['agent.name']}-{x['env.id'].rpartition(':')[2]}",
)
def test_for_what_only_the_simulator_shows(settings):
    assert r2d2.train(settings | ONE, advice_for(r2d2.train, settings | ONE))["updates"] == 1


def test_for_a_folder_that_is_taken_and_a_config_that_needs_a_recording(capsys):
    Path("bettor.py").write_text("def heads(observation):\n    return 1\n")
    arguments = overrides(COIN | ONE | {"agent.name": "bc"})
    assert (
        main(["record", "--policy=bettor.py:heads", *arguments, "--episodes=4", "--out=data"]) == 0
    )
    train = ["train", *arguments, "demos.path=data", "--run-dir=my run"]
    assert [main(train), main(train)] == [0, 2]
    assert main(shlex.split(capsys.readouterr().err.rpartition("r2d2 ")[2])) == 0
