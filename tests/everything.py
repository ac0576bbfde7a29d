"""One task that can use every feature, in each form. Its `info` tells what has reached it."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

PLACE = spaces.Box(-20, 20, (1,))


class Single(gym.Env):
    wrapped = False

    def __init__(self, box=False, sequence=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if box else spaces.Discrete(2)
        parts = dict.fromkeys(["achieved_goal", "desired_goal", "secret"], PLACE)
        self.observation_space = spaces.Dict(
            parts | ({"set": spaces.Sequence(PLACE)} if sequence else {})
        )

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -float(abs(achieved_goal[0] - desired_goal[0]) > 0.5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.now, self.goal = 0, np.zeros(1), self.np_random.integers(-3, 4, 1)
        self.wind = (options or {}).get("wind", 0)
        return self.seen(), {}

    def step(self, action):
        self.steps, self.now = self.steps + 1, self.now + (1 if np.sum(action) > 0 else -1)
        info = {"steps": self.steps, "wrapped": self.wrapped, "wind": self.wind, "lives": 1.0}
        return (
            self.seen(),
            self.compute_reward(self.now, self.goal, {}),
            False,
            self.steps == 8,
            info,
        )

    def seen(self):
        seen = {"achieved_goal": self.now, "desired_goal": self.goal, "secret": -self.now}
        seen = {name: np.float32(x) for name, x in seen.items()}
        return seen | ({"set": (seen["secret"],)} if "set" in self.observation_space.spaces else {})


class Game(ParallelEnv):
    possible_agents, metadata = ("a", "b"), {}

    def __init__(self, **kwargs):
        self.own = {player: Single(**kwargs) for player in self.possible_agents}
        self.members, self.compute_reward = list(self.own.values()), self.own["a"].compute_reward

    def observation_space(self, agent):
        return self.own[agent].observation_space

    def action_space(self, agent):
        return self.own[agent].action_space

    def reset(self, seed=None, options=None):
        self.agents = list(self.own)
        return self.by_player([x.reset(seed=seed, options=options) for x in self.members])

    def step(self, actions):
        return self.by_player([self.own[player].step(actions[player]) for player in self.own])

    def by_player(self, results):
        return tuple(dict(zip(self.own, x, strict=True)) for x in zip(*results, strict=True))


def resettable(num_envs, **kwargs):
    envs = gym.vector.SyncVectorEnv([lambda: Single(**kwargs)] * num_envs)
    envs.members = envs.envs
    return envs


class Closed(gym.vector.VectorEnv):
    def __init__(self, num_envs, **kwargs):
        inner = resettable(num_envs, **kwargs)
        self.members, self.compute_reward = inner.envs, inner.envs[0].compute_reward
        self.num_envs, self.metadata, self.reset, self.step = (
            num_envs,
            inner.metadata,
            inner.reset,
            inner.step,
        )
        self.single_observation_space = inner.single_observation_space
        self.single_action_space = inner.single_action_space


def marked(env):
    for member in getattr(env, "members", [env]):
        member.wrapped = True
    return env
