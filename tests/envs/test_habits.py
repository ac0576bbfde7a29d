"""Simulators as people write them: each gets the right value, or a message with the fix."""

import contextlib
import os
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

import r2d2
from r2d2.config.load import load_config
from r2d2.data.random_actions import RandomActions
from r2d2.envs.choose import Purpose, make_streams
from r2d2.networks.inputs import as_image
from tests.habits import Forbidding
from tests.helpers import habit
from tests.run_folders import records, scored


def play(settings, rows=33):
    """The spec, the last row, the outcomes and the failures of random play."""
    env = load_config(settings).env
    with contextlib.closing(
        make_streams(env, range(2), 0, Purpose(explores=True, lockstep=True))
    ) as envs:
        row, policy = envs.reset([0, 1]), RandomActions(envs.spec, 0)
        for _ in range(rows):
            row = envs.step(policy.step(row)[0])
        return envs.spec, row, envs.outcomes(), envs.failures()


@pytest.mark.parametrize(
    ("kwargs", "changes"),
    [
        ({"how": "method"}, {}),
        (
            {"how": "method", "several": True},
            {"env.wrappers": "gymnasium.wrappers:FlattenObservation"},
        ),
        ({"how": "method"}, {"env.action_repeat": 2}),
        ({"how": "info", "start": 1}, {}),
        ({"how": "info", "start": 1}, {"env.processes": True}),
        ({"how": "additive"}, {}),
    ],
)
def test_masks_are_obeyed(kwargs, changes):
    spec, _, outcomes, failures = play(habit("Forbidding", kwargs) | changes)
    assert spec.mask == "info" and len(outcomes) >= 6 and not failures


@pytest.mark.slow
@pytest.mark.parametrize("kwargs", [{"how": "method"}, {"how": "info", "start": 1}])
def test_masks_hold_in_training_evaluation_and_a_loaded_policy(kwargs, capsys):
    summary = r2d2.train(habit("Forbidding", kwargs, stop__updates=10, eval__every=5), run_dir="a")
    assert summary["env_restarts"] == 0 and scored("a")["mean_length"] == 10
    assert "failed" not in capsys.readouterr().err
    env, policy = Forbidding(**kwargs), r2d2.load_policy("a", seed=0)
    assert {policy.act(env.reset()[0], 0, mask=env.flags) for _ in range(50)} == {0, 1}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (habit("Forbidding", {"how": "list"}), "2 flags for 3 options"),
        (habit("Forbidding", {"how": "legal_actions"}), "env.mask_key=legal_actions"),
        (habit("MaskedInLaterEpisodes"), "Give it on every step"),
        (
            habit("MaskedInLaterEpisodes", {"after": 30}, env__processes=False),
            "had none at the start",
        ),
        (habit("Forbidding", {"how": "info", "start": 6}), "step 1 of an episode: the mask"),
        (habit("Coin", {"offset": 0.25, "dtype": "uint8"}), r"holds [01]\.25, .* type uint8"),
        (habit("Coin", {"offset": 256, "dtype": "uint8"}), "holds 25[67], .* type uint8"),
        (habit("Coin", {"offset": 1e5, "dtype": "float16"}), "type float16"),
        (habit("Unseeded"), r"reset\(self, \*, seed=None"),
        (habit("Unseeded", env__time_limit=5), r"reset\(self, \*, seed=None"),
        (habit("Odd", {"habit": "four results"}), "terminated, truncated, info"),
        (habit("Odd", {"habit": "four results"}, env__time_limit=5), "terminated, truncated, info"),
        (habit("Odd", {"habit": "text info"}), "returns the observation and `info`"),
        (
            habit("Coin", env__wrappers="gymnasium.wrappers:NormalizeObservation"),
            "env.normalize_obs",
        ),
        (
            habit("Coin", env__wrappers="gymnasium.wrappers:NormalizeReward"),
            "env.normalize_rewards",
        ),
        (habit("Coin") | {"env.id": "Unheard-v0"}, "env.id=my_module:Unheard-v0"),
    ],
)
def test_what_no_restart_mends_is_refused_at_once(settings, message):
    with pytest.raises(r2d2.InputError, match=message):
        play(settings | {"env.max_failures": 1}, 400)


@pytest.mark.parametrize(
    ("name", "info"),
    [("no info", {}), ("odd info", {"7": 1, "deep.won": 1}), ("arrays", {"is_success": 1})],
)
def test_what_can_be_logged_is(name, info):
    _, _, outcomes, failures = play(habit("Odd", {"habit": name}))
    assert [(x.steps, x.info) for x in outcomes] == [(10, info)] * 6 and not failures


def test_each_instance_has_its_own_arguments():
    outcomes = play(habit("Odd", {"habit": "", "options": {"pay": 100}}))[2]
    assert all(outcome.total >= 100 for outcome in outcomes)


def test_an_exit_is_a_crash_like_any_other():
    _, _, outcomes, failures = play(
        habit("Odd", {"habit": "exits"}, env__processes=False, env__mask_key=None)
    )
    assert len(failures) == 2 and "SystemExit" in failures[0].cause and len(outcomes) >= 3


def test_one_instance_to_a_process_gets_processes_or_is_told_of_them():
    with pytest.raises(r2d2.RunError, match=r"env\.processes=true"):
        play(habit("Solitary", env__max_failures=2, env__processes=False))
    sys.modules["habits"].Solitary.taken = False
    assert len(play(habit("Solitary"))[2]) == 6


def test_a_simulator_that_leaves_the_working_folder_takes_nothing_along():
    home = os.getcwd()
    r2d2.train(habit("Odd", {"habit": "wanders"}, stop__updates=2, eval__every=1), run_dir="a")
    assert os.getcwd() == home and next(Path().rglob("*-updates-2")).parts[0] == "a"


@pytest.mark.slow
def test_an_endless_task_shows_its_reward_and_its_evaluation_ends(capsys):
    r2d2.train(habit("Odd", {"habit": "endless"}, stop__updates=20), run_dir="a")
    assert 0.3 < records("a")[-1]["episode/reward_per_step"] < 0.8
    assert "reward per step" in capsys.readouterr().out
    assert scored("a", "eval.max_steps=40")["mean_length"] == 40
    assert "100 of 100 episodes had not ended after 40 steps" in capsys.readouterr().err


@pytest.mark.parametrize("axes", ["hw", "hwc", "chw", "shw", "shwc", "schw"])
@pytest.mark.parametrize(("dtype", "top"), [("uint8", 255), ("float32", 255), ("uint16", 4000)])
def test_a_picture_is_read_alike_in_any_type_range_and_order(axes, dtype, top):
    spec, row, *_ = play(habit("Drawn", {"axes": axes, "dtype": dtype, "top": top}), 0)
    image = as_image(spec.observations[0], tf.constant(row["observation"][..., None])).numpy()
    assert image.shape[1:3] == (36, 40) and not np.ptp(image, -1).any()
    assert image[0, 0, 0, 0] == pytest.approx(0.8, 0.01)
    assert min(image[0, 10, 5, 0], image[0, 10, 25, 0]) == pytest.approx(0.2, 0.02)


@pytest.mark.slow
def test_format_1_keeps_its_reading_and_the_run_says_which_it_has(capsys):
    settings = habit("Drawn", {"axes": "shwc", "dtype": "float32"}, stop__updates=1)
    r2d2.train(settings, run_dir="a")
    said = "float32[2, 36, 40, 3] as a picture (frames 2, height 36, width 40, channels 3)"
    assert said in capsys.readouterr().err
    assert not play(settings | {"format": 3, "env.format": 1}, 0)[0].image_names()


@pytest.mark.slow
def test_uneven_choices_take_room_by_the_sum_of_their_sizes():
    settings = habit("Lopsided", stop__updates=2, actors__runtime="onnx")
    r2d2.train(settings, run_dir="a")
    assert play(settings, 0)[0].options == (1, 5083)
    assert scored("a", "--episodes=2")["mean_length"] == 10
