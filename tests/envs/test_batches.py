"""Batches that do not do what they declare, and the conventions of real packages."""

import copy
import itertools

import gymnasium as gym
import numpy as np
import pytest

import r2d2
from r2d2.config.environment import EnvSettings
from r2d2.envs.choose import Purpose, make_streams
from r2d2.envs.trial import random_rows
from tests import forms
from tests.helpers import toy
from tests.problems import Throttle
from tests.processes import need_package
from tests.run_folders import records

HERE = "tests.envs.test_batches"


class ResetsAll(forms.Declared):
    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)


class Lying(forms.Declared):
    def __init__(self, num_envs, finals, **problem):
        super().__init__(num_envs, **problem)
        self.metadata, self.final = (
            {"autoreset_mode": "NextStep"},
            "final_obs" if finals else "other",
        )


class Half(forms.Declared):
    def step(self, actions):
        observations, rewards, *rest = super().step(actions)
        return observations, rewards[:1], *rest


class OneCost(forms.Declared):
    def step(self, actions):
        *results, _ = super().step(actions)
        return *results, {"cost": 1.0}


class LikeIsaac(gym.Env):
    """Each episode is cut after three steps, without a final observation."""

    single_observation_space = gym.spaces.Dict(policy=gym.spaces.Box(0, 9, (1,)))
    single_action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, cfg=None):
        self.num_envs, self.t = 3, np.zeros((3, 1), np.float32)

    def reset(self, *, seed=None, options=None):
        self.t[:] = 0
        return {"policy": self.t}, {}

    def step(self, actions):
        self.t += 1
        cut = self.t[:, 0] == 3
        self.t[cut] = 0
        return {"policy": self.t}, np.ones(3), cut & False, cut, {"log": {"mean": 0.5}}


class Silent(gym.vector.VectorEnv):
    """It declares no mode and gives no final observation. An episode is five steps."""

    single_observation_space = gym.spaces.Box(-999, 999, (2,))
    single_action_space, metadata = gym.spaces.Discrete(2), {}

    def __init__(self, num_envs, resets, dense):
        self.num_envs, self.resets, self.dense = num_envs, resets, dense

    def reset(self, *, seed=None, options=None):
        self.t, self.random = np.zeros(self.num_envs), np.random.default_rng(seed)
        return self.seen(), {}

    def step(self, actions):
        self.t = np.where((self.t == 5) & (self.resets == "next"), 0, self.t + 1)
        ended, info = self.t >= 5, {"cost": 1.0 * (self.t == 1)}
        self.t[ended & (self.resets == "same")] = 0
        return self.seen(), 1.0 * (ended | self.dense), ended, ended & False, info

    def seen(self):
        return np.float32([self.t, self.random.random(self.num_envs)]).T


class SilentEnv(gym.Env):
    single_observation_space = Silent.single_observation_space
    single_action_space = Silent.single_action_space

    def __init__(self, num_envs, **how):
        own = Silent(num_envs, **how)
        self.num_envs, self.reset, self.step = num_envs, own.reset, own.step


class SixWithFinals(Silent):
    def step(self, actions):
        seen, reward, ended, cut, _ = super().step(actions)
        infos = np.array([{"other": 1}] * self.num_envs)
        finals = {"final_observation": seen, "final_info": infos} if ended.any() else {}
        return seen, reward, 1.0 * ended, ended, cut, finals


class LooksAhead(Throttle):
    ahead = False

    def step(self, action):
        if not self.ahead:
            twin = copy.copy(self)
            twin.ahead = True
            twin.step(action)
        return super().step(action)


def normalized_apart(num_envs):
    return gym.vector.AsyncVectorEnv([lambda: gym.wrappers.NormalizeReward(Throttle())] * num_envs)


def envpools(num_envs, seed, share=1):
    import envpool

    size = num_envs // share
    return envpool.make_gymnasium("CartPole-v1", num_envs=num_envs, batch_size=size, seed=seed)


def vec_env(num_envs, normalized=False):
    from stable_baselines3.common import env_util, vec_env

    envs = env_util.make_vec_env("CartPole-v1", num_envs)
    return vec_env.VecNormalize(envs) if normalized else envs


def played(name, rows=60, costs=(), **settings):
    envs = make_streams(
        EnvSettings(f"{HERE}:{name}", **settings), range(4), 0, Purpose(explores=True)
    )
    envs.carry(costs)
    found = list(itertools.islice(random_rows(envs, range(4)), rows))
    envs.close()
    return found, envs.outcomes()


@pytest.mark.parametrize(
    ("name", "kwargs", "words"),
    [
        ("ResetsAll", {"mode": "Disabled"}, "reset_mask.* leaves out"),
        ("Lying", {"finals": True}, "is not the observation that it gave.*SAME_STEP"),
        ("Lying", {"finals": False}, "it pays or ends.*SAME_STEP"),
        ("Half", {}, "step 1 of an episode: reward is for 1 of the batch's 4"),
        ("OneCost", {}, r"step 1 of an episode: info\['cost'\] is None"),
    ],
)
def test_a_batch_that_does_not_do_what_it_declares_is_refused(name, kwargs, words):
    with pytest.raises(r2d2.InputError, match=words):
        played(name, costs=["cost"], kwargs=kwargs | {"number": 0})


@pytest.mark.parametrize(
    ("name", "resets", "dense"),
    [
        *itertools.product(["Silent", "SilentEnv"], ["same", "next"], [False]),
        *itertools.product(["Silent", "SilentEnv", "SixWithFinals"], ["same"], [True]),
    ],
)
def test_a_batch_that_declares_no_mode_has_the_one_that_it_shows(name, resets, dense):
    _, outcomes = played(name, costs=["cost"], kwargs={"resets": resets, "dense": dense})
    assert {(x.total, x.steps, x.signals["cost"]) for x in outcomes} == {(5 if dense else 1, 5, 1)}


@pytest.mark.parametrize(("resets", "dense"), [("next", True), ("never", False)])
def test_one_that_fits_no_mode_is_refused(resets, dense):
    with pytest.raises(r2d2.InputError, match="it pays or ends"):
        played("Silent", kwargs={"resets": resets, "dense": dense})


def test_a_simulator_may_step_a_copy_of_itself():
    assert {x.steps for x in played("LooksAhead")[1]} == {5}


def test_running_statistics_are_refused_in_other_processes_too():
    with pytest.raises(r2d2.InputError, match=r"running statistics.*env\.normalize_rewards"):
        played("normalized_apart")


def test_a_batch_that_is_an_env_has_the_observation_before_for_a_final_one():
    gym.register("LikeIsaac-v0", LikeIsaac)
    rows, outcomes = played("LikeIsaac-v0", 8)
    assert [row["observation.policy"][0, 0] for row in rows] == [0, 1, 2, 2] * 2
    assert {(x.total, x.steps, x.truncated) for x in outcomes} == {(3, 3, True)}


def test_six_values_pass_through_gymnasiums_wrappers_and_the_users():
    wrappers = [{"gymnasium.wrappers:RecordEpisodeStatistics": {}}]
    with pytest.raises(r2d2.InputError, match=r"step 2 of an episode: info\['cost'\] is nan"):
        gym.register(
            "SixValues-v0",
            forms.SixValues,
            kwargs={"number": 2, "breach": "nan cost"},
            max_episode_steps=2,
        )
        played("SixValues-v0", costs=["cost"], wrappers=wrappers)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "package"), [("envpools", "envpool"), ("vec_env", "stable_baselines3")]
)
def test_a_real_batch_trains_with_a_time_limit_and_action_repeat(name, package):
    need_package(package)
    settings = toy(
        "", network__core="none", stop__updates=5, env__time_limit=2, env__action_repeat=2
    )
    ended = r2d2.train(settings | {"env.id": f"{HERE}:{name}"}, run_dir="a")
    assert ended["train_return"] == ended["eval_return"] == 4 and not ended["env_restarts"]
    _, outcomes = played(name, 200)
    assert len(outcomes) > 8 and all(x.total == x.steps for x in outcomes)


def test_an_asynchronous_envpool_and_running_statistics_are_refused():
    need_package("envpool")
    need_package("stable_baselines3")
    with pytest.raises(r2d2.InputError, match="leave out batch_size"):
        played("envpools", kwargs={"share": 2})
    with pytest.raises(r2d2.InputError, match="VecNormalize keeps running statistics"):
        played("vec_env", kwargs={"normalized": True})


@pytest.mark.slow
def test_gymnasium_robotics_maze_is_relabelled_as_its_goal_moves_on():
    need_package("gymnasium_robotics")
    settings = toy(
        "", agent__name="sac", network__core="none", stop__updates=20, eval__at_end=False
    )
    settings |= {"env.id": "gymnasium_robotics:PointMaze_UMaze-v3", "env.time_limit": 10}
    r2d2.train(
        settings | {"env.kwargs": {"continuing_task": True, "reset_target": True}}, run_dir="a"
    )
    assert records("a")[-1]["replay/steps"] > 2 * records("a")[-1]["env_steps"]
