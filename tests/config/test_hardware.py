"""The sizes that a run gets from its agent and its hardware, and those that its user sets."""

import pytest

from r2d2.cli.main import main
from r2d2.config.agents import BUILT_IN
from r2d2.config.hardware import Hardware
from r2d2.config.layers import presets
from r2d2.config.load import load_config
from r2d2.config.widening import from_step, shapes
from r2d2.errors import InputError
from r2d2.tools.described import plan_for

LARGE = Hardware(cores=64, gpu=True, ranks=64)


def loaded(hardware=Hardware(), agent="ppo", **changes):
    settings = {key.replace("__", "."): value for key, value in changes.items()}
    return load_config({"env.id": "a", "agent.name": agent} | settings, hardware=hardware)


def sizes(config):
    return [shape[:4] for shape in from_step(shapes(config), 0)]


def test_a_laptop_starts_narrow_and_a_gpu_wide():
    assert sizes(loaded()) == [(0, 32, 2, 4), (2 * 10**6, 128, 2, 4), (3 * 10**6, 512, 1, 8)]
    assert sizes(loaded(Hardware(gpu=True))) == [(0, 512, 1, 5), (10**7, 2048, 1, 5)]
    assert sizes(loaded(Hardware(gpu=True), learner__device="cpu")) == sizes(loaded())


@pytest.mark.parametrize("hardware", [Hardware(), LARGE])
def test_what_the_user_sets_stays_as_set(hardware):
    fixed = loaded(hardware, learner__batch_size=48)
    assert sizes(fixed) == [(0, 48, 2, 4)] and not fixed.later and fixed.actors.total_envs == 64
    own = loaded(hardware, learner__epochs=3, learner__minibatches=2, actors__total_envs=10)
    assert {(x.epochs, x.minibatches, x.envs_growth) for x in shapes(own)} == {(3, 2, 1)}
    assert own.actors.total_envs == 10 and len(sizes(own)) > 1
    assert len(sizes(loaded(hardware, learner__widen_at=[]))) == 1


@pytest.mark.parametrize("agent", [name for name in BUILT_IN if name not in ("bc", "iql", "r2d3")])
def test_larger_hardware_gets_more_and_a_stored_config_keeps_it(agent):
    plain = loaded(agent=agent)
    for hardware in Hardware(cores=64), Hardware(ranks=64), LARGE:
        config = loaded(hardware, agent)
        assert config.actors.total_envs > plain.actors.total_envs
        assert config.learner.batch_size >= max(2 * plain.learner.batch_size, hardware.ranks)
        assert load_config(config.portable()).to_dict() == config.to_dict()
    assert sizes(loaded(Hardware(gpu=True), agent))[0][1] > plain.learner.batch_size
    serial = loaded(Hardware(cores=64), agent, actors__count=0)
    assert sizes(serial) == sizes(plain)


def test_every_preset_has_a_plan_on_64_ranks():
    for name in presets():
        assert "Learners 64" in plan_for(
            name, ["demos.ratio=0"] * ("r2d3" in name), Hardware(ranks=64)
        )
    assert "batch 64," in plan_for("pong-impala", [], Hardware(ranks=64))  # One for each rank.


def test_the_doctor_shows_the_plan_for_other_hardware(capsys):
    assert main(["doctor", "cartpole-impala", "--cores=64"]) == 0
    printed = capsys.readouterr().out
    assert "actors 32, environments 128" in printed and "3,000,000: batch 1024, 1 × 8" in printed


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"learner__widen_at": [2, 1]}, "rising order"),
        ({"learner__batch_size": [8, 0]}, "at least 1"),
        ({"learner__batch_size": []}, "must be a number"),
        ({"actors__lockstep": True, "learner__widen_at": [5]}, "cannot widen"),
    ],
)
def test_stages_that_cannot_be_are_refused(changes, words):
    with pytest.raises(InputError, match=words):
        loaded(**changes)
