"""Generated problems, and the breaches of the contract that can be planted in one.

A problem's number decides its spaces, masks, costs and episodes. What happens at a step depends
only on the stream, the episode, the step and the action, so every form must give the same rows.
"""

import functools
import zlib

import gymnasium as gym
import numpy as np
from gymnasium import spaces

_SEEN = {
    "vector": lambda: spaces.Box(-9, 9, (3,)),
    "category": lambda: spaces.Discrete(5, start=2),
    "picture": lambda: spaces.Box(0, 255, (5, 6), np.uint8),
    "pair": lambda: spaces.Tuple([spaces.MultiBinary(2), spaces.MultiDiscrete([2, 3])]),
}


def draw(*keys):
    return np.random.default_rng([int(key) for key in keys])


class Problem(gym.Env):
    """`breach` names a way to break the contract, at stream 1's second step."""

    def __init__(self, number, breach=None, env_index=0):
        self.number, self.breach, self.index, random = number, breach, env_index, draw(number)
        self.choices = [[3], [2, 4], []][random.integers(2 if breach else 3)]
        self.action_space = spaces.Box(-1, 1, (2,))
        if self.choices:
            several = self.choices[1:]
            self.action_space = (
                spaces.MultiDiscrete(self.choices) if several else spaces.Discrete(3)
            )
        places = [None, "info", "observation", "method", "additive"]
        self.mask_in = "info" if breach else places[random.integers(5)] if self.choices else None
        self.cost = "cost" if breach else ["cost", "costs.fuel"][random.integers(2)]
        parts = {
            name: _SEEN[name]() for name in ["vector", *random.choice(list(_SEEN), 2).tolist()]
        }
        if self.mask_in == "observation":
            parts["action_mask"] = spaces.MultiBinary(sum(self.choices))
        self.observation_space = spaces.Dict(parts)
        if self.mask_in == "method":
            self.action_masks = lambda: self.flags

    def reset(self, *, seed=None, options=None):
        self.episode, self.t = 0 if seed is not None else self.episode + 1, 0
        random = draw(self.number, self.index, self.episode)
        self.length, self.terminates = (
            random.integers(3 if self.breach else 1, 9),
            random.integers(2),
        )
        return self._shown(random, 0.5)  # As if the last step's cost were left over.

    def step(self, action):
        self.t += 1
        taken = zlib.crc32(np.asarray(action, np.float32).tobytes())
        random = draw(self.number, self.index, self.episode, self.t, taken)
        observation, info = self._shown(random, random.choice([0, 0.25, 2.0]))
        ended, reward = bool(self.t == self.length), random.integers(-8, 9) / 4
        info |= {"is_success": bool(reward > 0)} if ended else {}
        ends = {
            "terminated": bool(ended and self.terminates),
            "truncated": ended and not self.terminates,
        }
        result = {"observation": observation, "reward": reward, **ends, "info": info}
        if self.breach and (self.index, self.t) == (1, 2):
            BREACHES[self.breach][0](result)
        return tuple(result.values())

    def _shown(self, random, cost):
        self.observation_space.seed(int(random.integers(2**31)))
        observation, info = self.observation_space.sample(), {}
        if cost:
            info = (
                {"cost": float(cost)} if self.cost == "cost" else {"costs": {"fuel": float(cost)}}
            )
        own = draw(self.number, self.index, self.episode, self.t // 3)
        parts = [(own.random(n) < 0.5) | (np.arange(n) == own.integers(n)) for n in self.choices]
        self.flags = np.concatenate([*parts, []]).astype(np.int8)
        if self.mask_in == "observation":
            observation["action_mask"] = self.flags
        elif self.mask_in in ("info", "additive"):
            info["action_mask"] = (
                self.flags if self.mask_in == "info" else np.where(self.flags, 0, -1e9)
            )
        return observation, info


def _set(value, *path):
    def plant(result):
        holder = functools.reduce(dict.get, path[:-1], result)
        holder[path[-1]] = value(holder[path[-1]]) if callable(value) else value

    return plant


# How each is planted, and the field that its refusal must name.
BREACHES = {
    "nan reward": (_set(np.nan, "reward"), "reward"),
    "vast reward": (_set(1e39, "reward"), "reward"),
    "text reward": (_set("1", "reward"), "reward"),
    "two rewards": (_set([1.0, 2.0], "reward"), "reward"),
    "no flag": (_set(None, "terminated"), "terminated"),
    "half a flag": (_set(0.5, "terminated"), "terminated"),
    "nan flag": (_set(np.nan, "terminated"), "terminated"),
    "nan observation": (_set(lambda x: x * np.nan, "observation", "vector"), "observation.vector"),
    "short observation": (_set(lambda x: x[:2], "observation", "vector"), "observation.vector"),
    "infinite cost": (_set(np.inf, "info", "cost"), "cost"),
    "nan cost": (_set(np.nan, "info", "cost"), "cost"),
    "text cost": (_set("high", "info", "cost"), "cost"),
    "no cost": (_set(None, "info", "cost"), "cost"),
    "two costs": (_set([1.0, 2.0], "info", "cost"), "cost"),
    "no mask": (lambda result: result["info"].pop("action_mask"), "mask"),
    "empty mask": (_set(lambda x: 0 * x, "info", "action_mask"), "mask"),
    "short mask": (_set(lambda x: x[1:], "info", "action_mask"), "mask"),
    "nan mask": (_set(lambda x: x * np.nan, "info", "action_mask"), "mask"),
    "soft mask": (_set(lambda x: x / 2, "info", "action_mask"), "mask"),
}
