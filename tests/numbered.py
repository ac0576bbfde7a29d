"""Simulators that give each of their steps a number of its own, and note those that they take."""

import itertools
import subprocess
import time
from typing import ClassVar

import gymnasium as gym
import numpy as np
from gymnasium import spaces

numbers = itertools.count(1)
taken = []  # The number of each observation in which an action was taken.


class Numbered(gym.Env):
    observation_space = spaces.Box(0, 1e7, (1,), np.float32)
    action_space = spaces.Discrete(2)
    open: ClassVar[set] = set()

    def __init__(self, most=None):
        if most and len(self.open) >= most:
            raise OSError("no licence is left")
        self.open.add(self)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.shown(), {}

    def step(self, action):
        taken.append(self.number)
        return self.shown(), float(action), self.np_random.random() < 0.1, False, {}

    def shown(self):
        self.number = next(numbers)
        return np.array([self.number], np.float32)

    def close(self):
        self.open.discard(self)


class Timed(Numbered):
    """A `share` of its episodes fail at once. The others last 60 steps."""

    def __init__(self, share):
        super().__init__()
        self.share = share

    def reset(self, seed=None, options=None):
        shown = super().reset(seed, options)
        self.left = 3 if self.np_random.random() < self.share else 60
        return shown

    def step(self, action):
        self.left -= 1
        return self.shown(), 1.0, not self.left, False, {}


class Indexed(Numbered):
    def __init__(self, env_index):
        super().__init__()


class Large(Numbered):
    def reset(self, seed=None, options=None):
        self.held = np.ones(2**23)
        return super().reset(seed, options)


class Served(Numbered):
    def __init__(self):
        super().__init__()
        self.server = subprocess.Popen(["sleep", "600"])
        time.sleep(0.01)

    def close(self):
        self.server.kill()
        self.server.wait()
        super().close()


def batch(num_envs, mode="NextStep"):
    return gym.vector.SyncVectorEnv([Numbered] * num_envs, autoreset_mode=mode)


def fixed_batch():
    return batch(4)
