"""Wrappers that Gymnasium lacks, and action repeat for each form of simulator."""

import copy
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from r2d2.data.conventions import MASK_METHOD
from r2d2.data.spec import Arrays
from r2d2.envs.values import SKIPPED, as_number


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
        self._times = times
        self._mask_key = mask_key
        self.left = 0
        self.action: Any = None
        self._mask: Any = None
        self._skipped: list[Any] = []

    def begin(self, action: Any) -> None:
        self.action = action
        self.left = self._times - 1

    def goes_on(self, observation: Any, info: Any) -> bool:
        """After each step. If it does, the step is kept from the policy."""
        in_observation = isinstance(observation, dict) and self._mask_key in observation
        mask = (observation if in_observation else info or {}).get(self._mask_key)
        before = self._mask
        self._mask = copy.deepcopy(mask)
        if not self.left or (mask is not None and not data_equivalence(before, mask, exact=True)):
            return False
        self.left -= 1
        self._skipped.append(copy.copy(info))
        return True

    def end(self, info: Any) -> Any:
        """The `info` to show."""
        skipped = self._skipped
        self._skipped = []
        self.left = 0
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

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        total = 0.0
        self._repeat.begin(action)
        while True:
            observation, reward, terminated, truncated, info = self.env.step(action)
            paid = as_number(reward)
            if paid is None:  # The contract names it.
                return observation, reward, terminated, truncated, info
            total += paid
            if terminated or truncated or not self._repeat.goes_on(observation, info):
                return observation, total, terminated, truncated, self._repeat.end(info)


class BatchRepeat:
    """The same for the streams of a batch, each of which is at its own point of its repeat."""

    def __init__(self, times: int, count: int) -> None:
        self._times = times
        self._left = np.zeros(count, int)
        self._sums: Arrays = {}
        self._masks: Any = None

    def begin(self, streams: np.ndarray, row: Arrays) -> None:
        """These streams choose an action for this row."""
        self._left[streams] = self._times
        for sums in self._sums.values():
            sums[streams] = 0
        if "mask" in row:
            self._masks[streams] = row["mask"]

    def add(self, row: Arrays) -> np.ndarray:
        """Puts the sums so far into a row of all streams, and gives those that must choose."""
        self._left -= 1
        for name in [name for name in row if name == "reward" or name.startswith("signals.")]:
            sums = self._sums.setdefault(name, np.zeros_like(row[name]))
            sums[row["first"]] = 0
            sums += row[name]
            row[name] = sums.copy()
        due = (self._left <= 0) | row["first"] | row["last"]
        if "mask" in row:
            due |= (row["mask"] != self._masks).any((1, 2))
            self._masks = row["mask"].copy()
        return due.nonzero()[0]
