"""Simulators whose steps wait, and which share something within a process or do not."""

import random
import signal
import threading
import time

import gymnasium as gym
import numpy as np

from tests import fragile

_shared = {"position": 0.0, "open": 0, "buffer": np.zeros(1, np.float32)}


class Remote(gym.Env):
    """It adds up its actions, from a start that its seed gives."""

    observation_space = gym.spaces.Box(-1e6, 1e6, (1,), np.float32)
    action_space = gym.spaces.Discrete(3)

    def __init__(self, shares="nothing", folder=None, length=10):
        self.shares, self.folder, self.length, self.meet = shares, folder, length, None
        self.thread = threading.get_ident()
        self.world = _shared if shares == "world" else {}
        if shares == "licence" and _shared["open"]:
            raise RuntimeError("the licence is in use")
        if shares == "signals":
            signal.signal(signal.SIGUSR1, signal.getsignal(signal.SIGUSR1))
        _shared["open"] += 1

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        if self.shares == "generator" and seed is not None:
            random.seed(seed)
        self.world["position"], self.t = float(self.np_random.integers(1000)), 0
        return np.float32([self.world["position"]]), {}

    def step(self, action):
        assert threading.get_ident() == self.thread
        if self.folder:
            fragile.consult(self.folder, "step")
        if self.meet:
            self.meet()
        self.t += 1
        self.world["position"] += action + 1 + (self.shares == "generator") * random.random()
        position = _shared["reply"] = self.world["position"]
        time.sleep(0.005)
        position = _shared["reply"] if self.shares == "connection" else position
        observation = _shared["buffer"] if self.shares == "buffer" else np.zeros(1, np.float32)
        observation[:] = position
        info = {"at": time.time(), "position": position}
        return observation, 1.0, self.t == self.length, False, info

    def close(self):
        _shared["open"] -= 1
