"""Small environments whose right answers are known."""

import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from r2d2.devices import machine


class Counting(gym.Env):
    """Observation and reward tell the environment, the episode and the step.

    Episodes have different lengths. Even ones terminate and odd ones are truncated.
    """

    observation_space = spaces.Box(-1e4, 1e4, (4,), np.float32)
    action_space = spaces.Discrete(3, start=5)

    def __init__(self, env_index=0):
        self.index, self.episode = env_index, -1
        self.shown = np.zeros(4, np.float32)  # Reused on purpose, as simulators do.

    @staticmethod
    def length(index, episode):
        return 1 + (3 * episode + 5 * index) % 11

    def reset(self, seed=None, options=None):
        self.episode, self.t = 0 if seed is not None else self.episode + 1, 0
        self.shown[:] = self.index, self.episode, 0, 0
        return self.shown, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.advance(action)

    def advance(self, action):
        self.t += 1
        self.shown[:] = self.index, self.episode, self.t, action
        ended, even = self.t == self.length(self.index, self.episode), self.episode % 2 == 0
        info = {"final_step": self.t, "note": "text"}
        return self.shown, self.t + 0.25, ended and even, ended and not even, info


class Frames(Counting):
    """Counting, with noisy images."""

    def __init__(self, env_index=0, side=6):
        super().__init__(env_index)
        self.observation_space = spaces.Box(0, 255, (side, side), np.uint8)
        self.observation_space.seed(env_index)

    def reset(self, seed=None, options=None):
        return self.observation_space.sample(), super().reset(seed)[1]

    def step(self, action):
        return self.observation_space.sample(), *super().step(action)[1:]


class Steering(Counting):
    """Counting, with three continuous actions that change nothing."""

    action_space = spaces.Box(-2, 2, (3,), np.float32)

    def step(self, action):
        assert self.action_space.contains(action)
        return self.advance(0)


class Paid(gym.Env):
    """Each episode is one step, which pays the same whatever is done."""

    observation_space = action_space = spaces.Discrete(2)

    def __init__(self, pay=1):
        if isinstance(pay, str):
            raise TypeError("the argument pay must be a number")
        self.pay, self.cores = pay, machine.cores()

    def reset(self, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 1, self.pay, True, False, {"cores": self.cores}


class Constant(gym.Env):
    """Reward 1 for five steps. With `marked`, later observations differ from the first."""

    observation_space = spaces.Box(0, 1, (1,), np.float32)
    action_space = spaces.Discrete(1)

    def __init__(self, terminate=False, marked=False):
        self.terminate, self.marked = terminate, marked

    def reset(self, seed=None, options=None):
        self.t = 0
        return np.full(1, not self.marked, np.float32), {}

    def step(self, action):
        self.t += 1
        ended, reward = self.t == 5, float(self.t > 1 or not self.marked)
        shown = np.ones(1, np.float32)
        return shown, reward, ended and self.terminate, ended and not self.terminate, {}


class Faulty(Counting):
    def __init__(self, fault, env_index=0):
        super().__init__(env_index)
        self.fault = fault

    def step(self, action):
        observation, reward, *rest = super().step(action)
        if self.t == 3:
            bad = {"nan": observation * np.nan, "shape": observation[:2]}
            observation = bad.get(self.fault, observation)
            reward = {"reward": np.inf, "huge": 1e38}.get(self.fault, reward)
        return observation, reward, *rest


class Slow(Counting):
    """Environment `only` waits `seconds` at its 200th step; with none given, all do at each."""

    def __init__(self, seconds, only=None, env_index=0):
        super().__init__(env_index)
        self.seconds, self.only, self.steps = seconds, only, 0

    def step(self, action):
        self.steps += 1
        due = self.only is None or (self.only == self.index and self.steps == 200)
        if due and self.seconds:  # Even a sleep of 0 would wait for a core on a busy machine.
            time.sleep(self.seconds)
        return super().step(action)


class Deaf(Counting):
    """For a stand-in GPU, whose actions are whatever its memory holds."""

    def step(self, action):
        return super().step(self.action_space.sample())


class Spy(Counting):
    """Reports what its process has loaded and can see."""

    def step(self, action):
        *result, _ = super().step(action)
        return *result, {
            "tensorflow": "libtensorflow" in Path("/proc/self/maps").read_text(),
            "gpus_hidden": os.environ.get("CUDA_VISIBLE_DEVICES") == "",
        }


class Bound(Counting):
    """Notes the cores that its process may run on, in the working folder."""

    def __init__(self, env_index=0):
        super().__init__(env_index)
        Path(f"cores-{env_index}").write_text(" ".join(map(str, os.sched_getaffinity(0))))


class Aim(gym.Env):
    """One step, which pays for an action near the side's target."""

    observation_space = spaces.Dict(side=spaces.Discrete(2), target=spaces.Box(-2, 2, (1,)))
    action_space = spaces.Box(-2, 2, (1,))

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        side = int(self.np_random.integers(2))
        self.shown = {"side": side, "target": np.float32([[-1, 1.5][side]])}
        return self.shown, {}

    def step(self, action):
        return self.shown, -float((action - self.shown["target"])[0] ** 2), True, False, {}
