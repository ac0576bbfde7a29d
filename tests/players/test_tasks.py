"""Several tasks, curricula and controls."""

import contextlib
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.config.load import load_config
from r2d2.data.batch import task_t
from r2d2.data.random_actions import RandomActions
from r2d2.envs.adapters.task_mix import Turns
from r2d2.envs.choose import make_streams
from r2d2.envs.plain import EpisodeSetup
from r2d2.envs.streams import Outcome
from r2d2.errors import InputError
from r2d2.samplers.curriculum import KINDS
from r2d2.storage import checkpoints
from tests.helpers import ROOT, raw_toy, toy
from tests.parts import batch_from, pipeline, shake
from tests.run_folders import records, scored

GUESS = f"{ROOT}/tests/games.py:Guess"
QUICK = {
    "actors.envs": 32,
    "learner.batch_size": 32,
    "network.hidden": [32],
    "network.core": "none",
}
QUICK |= {"optimizer.learning_rate": 0.01, "env.id": GUESS}


def env_with(tasks, **more):
    return load_config(toy("", env__id=GUESS, env__tasks=tasks, **more)).env


def sampler(tasks, kind, **more):
    return KINDS[kind](env_with(tasks, env__curriculum=kind, **more), 10, print)


def returns(task, totals):
    return [Outcome(0, total, 1, {}, task) for total in totals]


@pytest.mark.slow
@pytest.mark.parametrize("processes", [False, True])
def test_shares_of_steps_follow_the_weights_whatever_the_lengths(processes):
    tasks = {
        "short": {"kwargs": {"length": 1, "sign": 0}},
        "long": {"kwargs": {"length": 30, "sign": 1}},
    }
    tasks["long"]["weight"], tasks["never"] = 3, {"weight": 0}
    with contextlib.closing(
        make_streams(env_with(tasks, env__processes=processes), range(2), 0)
    ) as envs:
        row, policy = envs.reset([1, 2]), RandomActions(envs.spec, 0)
        for directions, share in (
            (EpisodeSetup(), 0.25),
            (EpisodeSetup([0.6, 0.4, 0], {"x": 4}), 0.6),
        ):
            envs.setup = directions
            steps = Counter()
            while steps.total() < 10_000:  # Each environment may stop within a round of 256.
                row = envs.step(policy.step(row)[0])
                assert (row["context.task"] == row["observation"][:, 0]).all()
                steps.update(row["context.task"][~row["first"]].tolist())
            assert steps[0] / steps.total() == pytest.approx(share, abs=0.03)
        assert {(x.task, x.steps, x.info["x"]) for x in envs.outcomes()[-1000:]} == {
            ("short", 1, 4),
            ("long", 30, 4),
        }


@pytest.mark.parametrize(
    ("lengths", "weights"), [([10, 300], [3, 1]), ([500] * 3, [1] * 3), ([20, 200, 500], [1, 2, 1])]
)
def test_environments_do_not_change_task_together(lengths, weights):
    played = []
    for index in range(64):
        turns, task, steps, own = Turns(index), 0, 0, []
        while len(own) < 12_000:
            task = turns.after(task, steps, weights)
            steps = lengths[task]
            own += [task] * steps
        played.append(own[4000:12_000])
    for task, weight in enumerate(weights):
        at_each_step = (np.array(played) == task).mean(0)
        assert abs(at_each_step - weight / sum(weights)).max() < 0.15


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["impala", "r2d2"])
def test_large_rewards_do_not_drown_small_ones(agent):
    scales = {"small": 0.001, "large": 1000}
    tasks = {k: {"kwargs": {"scale": x, "sign": n}} for n, (k, x) in enumerate(scales.items())}
    settings = toy("", agent__name=agent, agent__discount=0.5, env__tasks=tasks, stop__updates=150)
    r2d2.train(settings | QUICK, run_dir="a")
    result = scored("a", "--greedy", "--episodes=20")["tasks"]
    assert {k: x["mean_return"] / 5 for k, x in result.items()} == pytest.approx(scales)
    assert records("a")[-1]["episode/tasks/small/step_share"] == pytest.approx(0.5, abs=0.05)


def test_each_task_has_its_own_value_units_and_changing_them_moves_no_value():
    tasks = {"small": {"kwargs": {"scale": 10}}, "large": {"kwargs": {"scale": 1e4, "sign": 1}}}
    with pipeline(
        raw_toy("", env__id=GUESS, env__tasks=tasks, network__core="none"), shake
    ) as parts:
        agent, state = parts.state.agent, parts.state
        batch = batch_from(parts, parts.learner.actors.next_rollout(0).segments)
        before = agent.unroll(batch, batch.state).value
        moments = agent.value_head.moments(batch.reward, batch.reward, batch)
        state.terms["value_scale"].absorb(moments)
        np.testing.assert_allclose(agent.unroll(batch, batch.state).value, before, atol=0.01)
        reward, task = batch.reward[batch.trained > 0], task_t(batch)[batch.trained > 0]
        expected = [np.std(reward[task == index]) for index in range(2)]
        np.testing.assert_allclose(agent.value_head.deviation, expected, rtol=1e-4)


def test_a_ladder_moves_on_at_a_score_and_keeps_the_earlier_tasks():
    ladder = sampler({"a": {"score": 5}, "b": {}, "c": {}}, "ladder", env__ladder_score=1)
    ladder.learn(returns("a", [4] * 30) + returns("b", [9] * 30), 0)
    assert ladder.shares().tolist() == [1, 0, 0]
    ladder.learn(returns("a", [5] * 10), 0)
    assert ladder.shares().tolist() == [0.25, 0.75, 0]
    ladder.learn(returns("b", [1] * 10) + returns("c", [9] * 30), 0)
    assert ladder.shares().tolist() == [0.125, 0.125, 0.75]


def test_a_ladder_without_a_score_moves_on_when_the_return_stops_rising():
    ladder = sampler({"a": {}, "b": {}}, "ladder")
    ladder.learn(returns("a", range(300)) + returns("a", [0] * 90), 0)
    assert ladder.shares().tolist() == [1, 0]
    ladder.learn(returns("a", [0] * 10), 0)
    assert ladder.shares().tolist() == [0.25, 0.75]


def test_progress_favours_the_task_whose_score_is_changing():
    progress = sampler({"solved": {}, "rising": {}, "noisy": {}}, "progress")
    noise = np.random.default_rng(0).normal(size=(2, 400))
    progress.learn(returns("solved", [0.1] * 400) + returns("noisy", 1000 * noise[0]), 0)
    progress.learn(returns("rising", np.linspace(0, 0.01, 400) + 0.001 * noise[1]), 0)
    solved, rising, noisy = progress.shares()
    assert solved == pytest.approx(0.2 / 3) and rising > 0.7 and noisy < 0.2


@pytest.mark.slow
def test_a_resume_keeps_its_rung_and_controls_follow_their_schedule():
    tasks = {"easy": {"score": 0}, "hard": {"kwargs": {"length": 7}}}
    controls = {"wind": {"start": 0, "end": 8, "steps": 1000}, "range": [1, {"start": 2, "end": 3}]}
    settings = toy("", env__id=GUESS, env__tasks=tasks, env__curriculum="ladder", log__window=10)
    r2d2.train(
        settings, {"env.controls": controls, "stop.env_steps": 500, "log.every_seconds": 0}, "a"
    )
    first, *_, last = before = [x for x in records("a") if "episode/info/wind" in x]
    assert (first["curriculum/rung"], first["episode/info/wind"], last["curriculum/rung"]) == (
        0,
        0,
        1,
    )
    assert last["episode/info/wind"] == pytest.approx(8 * last["env_steps"] / 1000, abs=0.6)
    r2d2.train(None, {"stop.env_steps": 700}, "a")
    later = [x for x in records("a") if x["env_steps"] > before[-1]["env_steps"]]
    assert {x["curriculum/share/hard"] for x in later} == {0.75}
    assert min(x.get("episode/info/wind", 9) for x in later) >= 4
    result = r2d2.evaluate("a", episodes=3)
    assert result["info"]["wind"] == {"mean": 8, "confidence_interval": [8, 8], "episodes": 6}
    assert [x["mean_length"] for x in result["tasks"].values()] == [5, 7]


@pytest.mark.slow
def test_an_easy_stage_does_not_give_the_score():
    tasks = {"easy": {"score": 1e9, "kwargs": {"scale": 100}}, "hard": {}}
    settings = toy("", env__id=GUESS, env__tasks=tasks, env__curriculum="ladder", stop__score=400)
    summary = r2d2.train(settings | QUICK | {"stop.updates": 102}, run_dir="a")
    assert summary["train_return"] > 400 > 253 > summary["eval_return"]
    assert summary["stopped_by"] == "stop.updates"
    assert (
        checkpoints.progress_of(checkpoints.best_of(Path("a")))["score"] == summary["eval_return"]
    )


def test_atari_games_can_be_tasks():
    kwargs = {"full_action_space": True}
    tasks = {name: {"id": f"ALE/{name}-v5", "kwargs": kwargs} for name in ("Pong", "Breakout")}
    env = load_config({"agent.name": "impala", "env.tasks": tasks}).env
    with contextlib.closing(make_streams(env, range(2), 0)) as envs:
        envs.reset([1, 2])
        row = envs.step([np.zeros(2, int)])
    assert row["observation"].shape == (2, 84, 84) and row["context.task"].tolist() == [0, 1]
    assert envs.spec.frame_stack == 4


def test_tasks_whose_spaces_differ_are_named():
    with pytest.raises(InputError, match=r"tasks two and three need the same.*\[2\].*\[3\]"):
        make_streams(env_with({"two": {}, "three": {"kwargs": {"actions": 3}}}), [0], 0)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env.tasks": {"a": {"wieght": 1}}}, "a: 'wieght' is not one of.*'weight'"),
        ({"env.tasks": {"a": {"weight": -1}}}, "at least 0"),
        ({"env.tasks": {"a": {"weight": 0}}}, "Every task has a weight of 0"),
        ({"env.tasks": {"a": "CartPole-v1"}}, "write 'a' as a name with"),
        ({"env.tasks": {"a": {"id": "CartPol-v1"}}}, "env.tasks: a: .*CartPole-v1"),
        ({"env.curriculum": "ladder"}, "needs two or more"),
        ({"env.controls": {"x": {"start": 0, "end": 1, "stpes": 4}}}, "env.controls.*'steps'"),
        ({"players.policies": {"a/b": "*"}}, "a policy's name"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        r2d2.train(toy("CartPole-v1") | changes)
