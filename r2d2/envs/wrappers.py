"""Wrappers that Gymnasium lacks."""

from typing import Any

import gymnasium as gym
import numpy as np


class KeepIndices(gym.ObservationWrapper):
    """Shows only some elements of a vector, which makes a memory task of an ordinary one."""

    def __init__(self, env: gym.Env, indices: list[int]) -> None:
        super().__init__(env)
        box: Any = env.observation_space
        self._indices = np.array(indices)
        self.observation_space = gym.spaces.Box(
            box.low[self._indices], box.high[self._indices], dtype=box.dtype
        )

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return observation[self._indices]


class ActionRepeat(gym.Wrapper):
    """Takes each action several times, or until the episode ends, and adds up the rewards."""

    def __init__(self, env: gym.Env, times: int) -> None:
        super().__init__(env)
        self._times = times

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        for _ in range(self._times):
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(reward)
            if terminated or truncated:
                break
        return observation, total, terminated, truncated, info
