"""Simulators whose steps wait, and which share something within a process or do not."""

import functools
import random
import threading
import time

import gymnasium as gym
import numpy as np

from tests import fragile, kinds

_shared = {"position": 0.0, "open": 0, "meter": 0, "buffer": np.zeros(1, np.float32)}


class Remote(gym.Env):
    """It adds up its actions, from a start that its seed gives."""

    observation_space = gym.spaces.Box(-1e6, 1e6, (1,), np.float32)
    action_space = gym.spaces.Discrete(3)

    def __init__(self, shares="nothing", folder=None, wait=0.005):
        self.shares, self.folder, self.wait, self.meet = shares, folder, wait, None
        self.thread = threading.get_ident()
        self.world = _shared if shares == "world" else {}
        if shares == "licence" and _shared["open"]:
            raise RuntimeError("the licence is in use")
        _shared["open"] += shares == "licence"

    def reset(self, seed=None, options=None):
        super().reset(seed=None if self.shares == "no seed" else seed)
        self.world["position"], self.t = float(self.np_random.integers(1000)), 0
        _shared["meter"] = 0
        return np.float32([self.world["position"]]), {}

    def step(self, action):
        assert threading.get_ident() == self.thread
        if self.folder:
            fragile.consult(self.folder, "step")
        if self.meet:
            self.meet()
        self.t += 1
        self.world["position"] += action + 1 + (self.shares == "generator") * random.random()
        _shared["meter"] += action
        if self.wait:
            time.sleep(self.wait)
        observation = _shared["buffer"] if self.shares == "buffer" else np.zeros(1, np.float32)
        observation[:] = self.world["position"]
        info = {"at": time.time(), "position": self.world["position"]}
        info |= {"wear": _shared["meter"]} if self.shares == "meter" else {}
        return observation, 1.0, self.t == 10, False, info

    def close(self):
        _shared["open"] -= self.shares == "licence"


@functools.cache
def _the_one():
    return Remote(wait=0)


def quick(shares):
    return _the_one() if shares == "object" else Remote(shares, wait=0)


def one_twice(num_envs):
    return gym.vector.SyncVectorEnv([_the_one] * num_envs)


class Match(kinds.Parallel):
    """All games of a process have the same players."""

    def __init__(self):
        super().__init__()
        self.own = _shared.setdefault("players", self.own)
