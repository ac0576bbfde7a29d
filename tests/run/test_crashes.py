"""A score is of every episode that began: those that crashed or were cut, too."""

import ctypes
import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.environment import EnvSettings
from r2d2.envs.choose import Purpose, make_streams
from r2d2.envs.trial import random_rows
from r2d2.errors import RunError
from tests import kinds
from tests.helpers import toy
from tests.run_folders import records, scored, summary

HERE = "tests.run.test_crashes"


class Cliff(gym.Env):
    """It pays 10 for a success or, by chance, loses 100 and crashes on the step after."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, chance=0.3, hard=False):
        self.chance, self.hard = chance, hard

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.fell = False
        return 0, {}

    def step(self, action):
        if self.fell:
            ctypes.string_at(0) if self.hard else 1 / 0
        self.fell = bool(self.np_random.random() < self.chance)
        info = {"is_success": not self.fell, "wear": 2.0 * self.fell}
        return 1, -100.0 if self.fell else 10.0, not self.fell, False, info


class Counter(gym.vector.VectorEnv):
    """It cannot reset one stream. Step t pays t, and only stream 0's episodes end, at step 3."""

    single_observation_space = single_action_space = gym.spaces.Discrete(2)
    metadata = {"autoreset_mode": "SameStep"}  # noqa: RUF012

    def __init__(self, num_envs):
        self.num_envs = num_envs

    def reset(self, *, seed=None, options=None):
        self.t = np.zeros(self.num_envs)
        return np.zeros(self.num_envs, int), {}

    def step(self, actions):
        paid = self.t + 1
        ended = (paid == 3) & (np.arange(self.num_envs) == 0)
        self.t = paid * ~ended
        return 0 * actions, paid, ended, ended & False, {}


class Born(gym.Env):
    """Its one step pays by chance, from the seed that it was built with."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.random.random(), True, False, {}


class Maze(Born):
    """Its seed is its layout, which is the same in every episode."""

    def __init__(self, seed=7):
        self.layout = seed

    def step(self, action):
        return 0, self.layout, True, False, {}


class BornBatch(gym.vector.VectorEnv):
    """It resets in the same step, and says so in no way."""

    single_observation_space = single_action_space = gym.spaces.Discrete(2)

    def __init__(self, num_envs, seed=0):
        self.num_envs, self.random, self.metadata = num_envs, np.random.default_rng(seed), {}

    def reset(self, *, seed=None, options=None):
        return np.zeros(self.num_envs, int), {}

    def step(self, actions):
        ended = np.ones(self.num_envs, bool)
        return 0 * actions, self.random.random(self.num_envs), ended, ~ended, {}


def born_pair(seed=0):
    return BornBatch(2, seed)


class Brawl(kinds.Parallel):
    def step(self, actions):
        assert self.own["a"].now < 3
        return super().step(actions)


def anything(observation):
    return 0


def of_a_script(name, *arguments):
    return scored(f"env.id={HERE}:{name}", f"--policy={HERE}:anything", *arguments)


def settings(name, **more):
    return toy("", network__core="none", stop__updates=6, **more) | {"env.id": f"{HERE}:{name}"}


def test_a_crashed_episode_counts_with_its_return_and_cost_and_as_no_success():
    result = of_a_script("Cliff", "constraints.wear.limit=1", "env.max_failures=99")
    crashed = result["returns"].count(-100)
    assert 15 < crashed == result["failed_episodes"] == 100 - result["returns"].count(10)
    assert result["success_rate"] == pytest.approx(1 - crashed / 100)
    assert result["costs"]["wear"] == pytest.approx(2 * crashed / 100)


def test_a_crashed_game_counts_with_what_its_players_had():
    envs = make_streams(EnvSettings(f"{HERE}:Brawl"), [0], 0, Purpose(explores=True))
    outcome = next(x for _ in random_rows(envs, [0]) for x in envs.outcomes())
    assert (outcome.failed, outcome.returns, outcome.steps) == (True, (3, 3), 3)


def test_training_and_its_final_score_count_crashes_and_say_how_many(capsys):
    ended = r2d2.train(settings("Cliff", eval__episodes=20, env__max_failures=99), run_dir="a")
    failed, trained = ended["failed_episodes"], ended["train_failed_episodes"]
    assert failed and ended["eval_return"] == pytest.approx(10 - 110 * failed / 20)
    assert trained and ended["train_return"] == pytest.approx(
        10 - 110 * trained / ended["episodes"]
    )
    printed = capsys.readouterr()
    assert (
        f"with {failed} episodes that crashed" in printed.err
        and "crashed in training" in printed.out
    )
    assert main(["compare", "a", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["groups"][0]["failed_episodes"] == [failed]


@pytest.mark.slow
def test_a_crash_that_takes_the_evaluator_down_is_counted_by_the_next():
    own = settings("Cliff", actors__count=1, actors__envs=2, actors__runtime="onnx")
    own |= {"env.kwargs.chance": 0, "eval.env_kwargs": {"chance": 0.5, "hard": True}}
    ended = r2d2.train(own | {"eval.episodes": 8, "env.max_failures": 99}, run_dir="a")
    assert ended["actor_restarts"] == 1 and ended["failed_episodes"] > 0
    assert ended["eval_return"] == pytest.approx(10 - 110 * ended["failed_episodes"] / 8)


def test_a_run_or_an_evaluation_in_which_every_episode_crashes_fails():
    with pytest.raises(RunError, match=r"each of its \d+ episodes crashed"):
        r2d2.train(
            settings("Cliff", env__kwargs={"chance": 1}, env__max_failures=99)
            | {"stop.updates": 1},
            run_dir="a",
        )
    assert summary("a")["failed_episodes"] == 4 and records("a")[-1]["train_return"] == -100
    assert main(["eval", "a", "--episodes=4"]) == 1


def test_an_episode_that_is_cut_does_not_go_on_into_the_next():
    result = of_a_script("Counter", "eval.max_steps=10", "actors.envs=3", "--episodes=12")
    assert result["returns"] == [6] * 4 + [55] * 8 and result["cut_episodes"] == 8
    arguments = [f"{HERE}:Counter", "eval.max_steps=10", "actors.envs=3", "--episodes=9"]
    assert main(["record", "--random", *arguments, "--format=npz", "--out=data"]) == 0
    totals = [np.load(file)["rewards"].sum() for file in Path("data").iterdir()]
    assert sorted(totals) == [6] * 3 + [55] * 6


@pytest.mark.slow
@pytest.mark.parametrize("name", ["Born", "BornBatch", "born_pair"])
def test_the_seed_reaches_a_simulator_that_takes_one_when_it_is_built(name):
    first, again, other = (of_a_script(name, f"--seed={x}")["returns"] for x in (1, 1, 2))
    assert first == again and len({*first, *other}) == 200
    own = settings(name, eval__seed=3, eval__every=2, log__every_seconds=0)
    r2d2.train(own, run_dir="a")
    assert len({x["eval_return"] for x in records("a")} - {None}) == 1


def test_a_seed_that_is_a_part_of_the_problem_stays():
    assert set(of_a_script("Maze")["returns"]) == {7}
    assert len(set(of_a_script("Born", "env.kwargs.seed=3", "--episodes=32")["returns"])) <= 2
