"""Simulators that the stored runs name. They must go on behaving as they do."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Aim(gym.Env):
    """Five steps, each paid for closeness to a cue. One action has only a lower bound, and the
    other is a wide range of whole numbers."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Dict(
        floor=spaces.Box(10, np.inf, (1,)), whole=spaces.Box(0, 300, (1,), np.int64)
    )

    def __init__(self, note=""):
        self.bonus = len(note)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._cue(), {}

    def step(self, action):
        miss = abs(action["floor"][0] - 12 - self.cue[0]) + abs(action["whole"][0] - 100) / 100
        self.steps += 1
        return self._cue(), self.bonus - float(miss), self.steps == 5, False, {}

    def _cue(self):
        self.cue = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.cue


class MaskedByMethod(gym.Wrapper):
    """CartPole with a mask that allows only one action. The stored run ignores it."""

    def __init__(self):
        super().__init__(gym.make("CartPole-v1"))

    def action_masks(self):
        return [True, False]


class Walk(gym.Env):
    """Six steps along a line, to a goal."""

    place = spaces.Box(-9, 9, (1,))
    observation_space = spaces.Dict(achieved_goal=place, desired_goal=place)
    action_space = spaces.Discrete(2)

    def compute_reward(self, achieved_goal, desired_goal, info):
        return -float(abs(achieved_goal[0] - desired_goal[0]))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps, self.now, self.goal = 0, 0, self.np_random.integers(-3, 4)
        return self._seen(), {}

    def step(self, action):
        self.steps, self.now = self.steps + 1, self.now + 2 * action - 1
        return self._seen(), -float(abs(self.now - self.goal)), False, self.steps == 6, {}

    def _seen(self):
        return {"achieved_goal": np.float32([self.now]), "desired_goal": np.float32([self.goal])}


class OneWay(Walk):
    def action_masks(self):
        return [False, True]


def walks(num_envs):
    """The stored run neither obeys their masks nor relabels their goals."""
    return gym.vector.SyncVectorEnv([OneWay] * num_envs, autoreset_mode="SameStep")


class Gaps(Walk):
    """It leaves its mask out of every other step, gives None for false, and pays a bonus that
    `compute_reward` lacks."""

    def reset(self, *, seed=None, options=None):
        return super().reset(seed=seed)[0], {"action_mask": [1, 0]}

    def step(self, action):
        seen, reward, _, truncated, _ = super().step(action)
        info = {} if self.steps % 2 else {"action_mask": [1, 1]}
        return seen, reward + 1, None, truncated, info | {"wear": float(action)}


class Spot(gym.Env):
    """Six steps, each paid for naming the column of a grid's one lit cell."""

    observation_space = spaces.Box(0, 1, (5, 5, 1))
    action_space = spaces.Discrete(5)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._grid(), {}

    def step(self, action):
        miss = abs(action - self.column)
        self.steps += 1
        return self._grid(), -float(miss), self.steps == 6, False, {}

    def _grid(self):
        row, self.column = self.np_random.integers(5, size=2)
        grid = np.zeros((5, 5, 1), np.float32)
        grid[row, self.column] = 1
        return grid
