"""Vector environments, in each autoreset mode and however they are named."""

import time
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

import r2d2
from r2d2.config.environment import EnvSettings
from r2d2.envs.choose import make_streams
from r2d2.envs.hosts import simulator
from tests.helpers import toy
from tests.parts import episodes_of
from tests.problems import Line, walkers

MODES = ["NextStep", "SameStep", "Disabled"]
NAME = "tests.problems:walkers"


def played(settings, rows=40):
    """Each stream's rows under actions that follow from its observation alone."""
    envs, streams = make_streams(settings, range(3), 0), [[], [], []]
    row = envs.reset([7, 8, 9])
    while min(map(len, streams)) < rows:
        for place, env in enumerate(range(3) if envs.which is None else envs.which):
            streams[env].append({name: x[place].tolist() for name, x in row.items()})
        actions = (row["observation.observation"] + row["observation.desired_goal"][:, 0]) % 3 > 0
        row = envs.step([actions.astype(np.int64)])
    outcomes = sorted(envs.outcomes(), key=lambda outcome: outcome.env)
    envs.close()
    return [own[:rows] for own in streams], [(x.total, x.steps, x.info) for x in outcomes[:4]]


@pytest.mark.parametrize("processes", [False, True])
@pytest.mark.parametrize("mode", MODES)
def test_its_rows_are_those_of_single_environments(mode, processes):
    expected = played(EnvSettings("tests.problems:Line"))
    assert played(EnvSettings(NAME, {"mode": mode}, processes=processes)) == expected
    assert sum(row["terminal"] for row in expected[0][0]) > 1


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("mask", ["info", "observation", "method"])
def test_masks_are_those_of_each_row(mode, mask):
    kwargs = {"autoreset": mode, "mask": mask}
    episodes, outcomes, _ = episodes_of("tests.kinds:Vector", kwargs=kwargs)
    assert len(episodes) > 20 and {(x.total, x.success) for x in outcomes} == {(4, 1)}


def test_a_registered_one_and_one_with_a_size_of_its_own():
    gym.register("Walkers-v0", walkers, kwargs={"mode": "Disabled"})
    gym.register("OnlyWalkers-v0", vector_entry_point=walkers)
    names = "Walkers-v0", "OnlyWalkers-v0", "tests.problems:five_walkers"
    assert [make_streams(EnvSettings(x), range(2), 0).count for x in names] == [2, 2, 5]


def test_the_steps_that_are_counted_are_those_that_were_taken(monkeypatch):
    steps, step = [], Line.step
    monkeypatch.setattr(Line, "step", lambda *given: steps.append(1) or step(*given))
    settings = toy("", actors__envs=2, stop__updates=20, eval__at_end=False)
    summary = r2d2.train(settings | {"env.id": "tests.problems:five_walkers"}, run_dir="run")
    # Each stream may have a segment under way, and another that waits.
    assert 0 <= len(steps) - summary["env_steps"] <= 5 * 2 * 6
    assert summary["trained_steps"] == summary["env_steps"]
    assert len(r2d2.evaluate("run", episodes=7)["returns"]) == 7


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"wrappers": [{"gymnasium.wrappers:ClipReward": {}}]}, "gymnasium.wrappers.vector"),
        ({"wrappers": [{"gymnasium.wrappers.vector:NormalizeReward": {}}]}, "running statistics"),
    ],
)
def test_what_it_cannot_take_is_refused(changes, words):
    with pytest.raises(r2d2.InputError, match=words):
        make_streams(EnvSettings(NAME, **changes), range(2), 0)


def test_a_simulator_that_keeps_the_run_waiting_is_named(monkeypatch, capsys):
    monkeypatch.setattr(simulator, "PATIENCE_SECONDS", 0.01)
    settings = EnvSettings("Any-v0", start_timeout=60)
    simulator.Simulator(
        settings, 3, lambda *_: time.sleep(0.3) or SimpleNamespace(core=1), 0
    ).built()
    assert "environment 3 of Any-v0 to start, for up to 60 s" in capsys.readouterr().err
