"""Wrappers that Gymnasium lacks."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from r2d2.data.conventions import MASK_METHOD
from r2d2.envs.info import SKIPPED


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


class MaskFromMethod(gym.Wrapper):
    """Puts what `action_masks()` gives, as sb3-contrib defines it, into `info`."""

    def __init__(self, env: gym.Env, key: str) -> None:
        super().__init__(env)
        self._key = key

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        return observation, self._with_mask(info)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        info = info if terminated else self._with_mask(info)
        return observation, reward, terminated, truncated, info

    def _with_mask(self, info: dict[str, Any] | None) -> dict[str, Any]:
        mask = self.env.get_wrapper_attr(MASK_METHOD)
        return {self._key: copy.copy(mask() if callable(mask) else mask)} | (info or {})


class Repeat:
    """One player's repeated action. It ends early when the mask changes, and so may forbid it."""

    def __init__(self, times: int, mask_key: str | None) -> None:
        self._times, self._mask_key, self.left = times, mask_key, 0
        self.action: Any = None
        self._mask: Any = None
        self._skipped: list[Any] = []

    def begin(self, action: Any) -> None:
        self.action, self.left = action, self._times - 1

    def goes_on(self, observation: Any, info: Any) -> bool:
        """After each step. If it does, the step is kept from the policy."""
        in_observation = isinstance(observation, dict) and self._mask_key in observation
        mask = (observation if in_observation else info or {}).get(self._mask_key)
        before, self._mask = self._mask, copy.deepcopy(mask)
        if not self.left or (mask is not None and not data_equivalence(before, mask, exact=True)):
            return False
        self.left -= 1
        self._skipped.append(copy.copy(info))
        return True

    def end(self, info: Any) -> Any:
        """The `info` to show."""
        skipped, self._skipped, self.left = self._skipped, [], 0
        return (info or {}) | {SKIPPED: skipped} if any(skipped) else info


class ActionRepeat(gym.Wrapper):
    """Takes each action several times, and adds up the rewards."""

    def __init__(self, env: gym.Env, times: int, mask_key: str | None = None) -> None:
        super().__init__(env)
        self._repeat = Repeat(times, mask_key)

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        observation, info = self.env.reset(**kwargs)
        self._repeat.goes_on(observation, info)
        return observation, info

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        total = 0.0
        self._repeat.begin(action)
        while True:
            observation, reward, terminated, truncated, info = self.env.step(action)
            total += float(np.asarray(reward).item())
            if terminated or truncated or not self._repeat.goes_on(observation, info):
                return observation, total, terminated, truncated, self._repeat.end(info)
