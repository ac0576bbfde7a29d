"""Wrappers that make an environment slow or fragile."""

import ctypes
import random
import time
from pathlib import Path
from typing import Any

import gymnasium as gym


class Slow(gym.Wrapper):
    """Sleeps in each step and reset, and may crash in a step. Episodes last `length` steps."""

    def __init__(
        self, env: gym.Env, step: float, reset: float = 0, crash: float = 0, length: int = 0
    ) -> None:
        super().__init__(env)
        self._step, self._reset, self._crash, self._length = step, reset, crash, length
        self._random = random.Random()

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        time.sleep(self._reset)
        if seed is not None:
            self._random.seed(seed)
        # Lengths vary, so that the resets of different environments do not line up.
        self._left = round(self._length * self._random.uniform(0.5, 1.5))
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Any:
        time.sleep(self._step)
        if self._random.random() < self._crash:
            ctypes.string_at(0)
        observation, reward, terminated, truncated, info = self.env.step(action)
        self._left -= 1
        return observation, reward, terminated, self._left == 0 if self._length else truncated, info


class Fragile(gym.Wrapper):
    """Now and then, takes a file from `folder` and fails as its name says."""

    def __init__(self, env: gym.Env, folder: str) -> None:
        super().__init__(env)
        self._folder, self._steps = Path(folder), 0

    def step(self, action: Any) -> Any:
        self._steps += 1
        for file in self._folder.iterdir() if self._steps % 100 == 0 else []:
            try:
                file.unlink()
            except FileNotFoundError:  # Another environment took it.
                continue
            if file.name == "raise":
                raise RuntimeError("a planned fault")
            if file.name == "segfault":
                ctypes.string_at(0)
            time.sleep(3600)
        return self.env.step(action)


class Uneven(gym.Wrapper):
    """A step waits for a time drawn from an exponential distribution."""

    def __init__(self, env: gym.Env, mean: float) -> None:
        super().__init__(env)
        self._mean, self._random = mean, random.Random()

    def step(self, action: Any) -> Any:
        time.sleep(self._random.expovariate(1 / self._mean))
        return self.env.step(action)
