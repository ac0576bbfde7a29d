"""The benchmarks' own simulators, and wrappers that make one slow or fragile."""

import ctypes
import functools
import itertools
import random
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np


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


class Control(gym.Env):
    """CartPole, Acrobot or Pendulum in spaces that all three share, with its rewards scaled."""

    PLACES = {"CartPole-v1": 0, "Acrobot-v1": 4, "Pendulum-v1": 10}  # noqa: RUF012
    observation_space = gym.spaces.Box(-np.inf, np.inf, (13,), np.float32)
    action_space = gym.spaces.Discrete(3)

    def __init__(self, name: str, scale: float) -> None:
        self._env, self._name, self._scale = gym.make(name), name, scale

    def reset(self, **arguments: Any) -> tuple[np.ndarray, dict[str, Any]]:
        return self._placed(self._env.reset(**arguments)[0]), {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        own = {"CartPole-v1": min(action, 1), "Pendulum-v1": [2.0 * action - 2]}
        observation, reward, *ends, _ = self._env.step(own.get(self._name, action))
        return self._placed(observation), self._scale * reward, *ends, {}

    def _placed(self, observation: np.ndarray) -> np.ndarray:
        placed, start = np.zeros(13, np.float32), self.PLACES[self._name]
        placed[start : start + len(observation)] = observation
        return placed


_LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8), (0, 4, 8), (2, 4, 6)]


class PerfectTicTacToe:
    """It picks at random among the moves that minimax finds best."""

    _seeds = itertools.count()

    def __init__(self) -> None:
        self._random = np.random.default_rng(next(self._seeds))

    def act(self, observation: dict[str, np.ndarray]) -> int:
        values = _values(tuple((observation["observation"].reshape(9, 2) @ [1, -1]).tolist()))
        return self._random.choice([x for x in values if values[x] == max(values.values())])


@functools.cache
def _values(board: tuple[int, ...]) -> dict[int, int]:
    """Of each move, for the player whose marks are 1."""
    values = {}
    for move in (place for place, mark in enumerate(board) if not mark):
        after = tuple(-1 if place == move else -mark for place, mark in enumerate(board))
        won = any(all(after[place] == -1 for place in line) for line in _LINES)
        values[move] = 1 if won else -max(_values(after).values(), default=0)
    return values


class Pair(gym.Env):
    """Two dials. Both at 0 pays 8, and only one at 0 costs 12, so neither can be valued alone."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.MultiDiscrete([3, 3])

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        return 0, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        first, second = action[0] == 0, action[1] == 0
        return 0, 8.0 if first and second else -12.0 * (first or second), True, False, {}


class Levers(gym.Env):
    """Ten pulls of two levers. The same hidden one pays all episode, so 9.5 is the best mean."""

    observation_space = gym.spaces.Discrete(1)
    action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self._paying, self._left = self.np_random.integers(2), 10
        return 0, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict]:
        self._left -= 1
        return 0, 1.0 * (action == self._paying), not self._left, False, {}


def pooled(name: str, num_envs: int, seed: int) -> Any:
    """One of EnvPool's tasks."""
    import envpool

    return envpool.make_gymnasium(name, num_envs=num_envs, seed=seed, num_threads=1)


class Gauges(gym.Env):
    """300 gauges, under one key or shared out over `keys`. The sign of the first says what pays."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, keys: int = 1) -> None:
        self._names = [f"gauge{index:03}" for index in range(keys)]
        box = gym.spaces.Box(-1, 1, (300 // keys,), np.float32)
        self.observation_space = gym.spaces.Dict(dict.fromkeys(self._names, box))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self._left = 50
        return self._drawn(), {}

    def step(self, action: Any) -> tuple[dict, float, bool, bool, dict]:
        paid, self._left = float(action == self._right), self._left - 1
        return self._drawn(), paid / 50, not self._left, False, {}

    def _drawn(self) -> dict[str, np.ndarray]:
        values = self.np_random.uniform(-1, 1, (len(self._names), 300 // len(self._names)))
        self._right = values[0, 0] > 0
        return dict(zip(self._names, values.astype(np.float32), strict=True))
