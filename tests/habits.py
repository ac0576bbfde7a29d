"""One easy task, with the habits that simulators are written with."""

import os
import sys
import tempfile

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Coin(gym.Env):
    """Call the coin that lies open, ten times. It shows as `offset` or as `offset + unit`."""

    action_space = spaces.Discrete(2)

    def __init__(self, offset=0.0, unit=1.0, pay=1.0, dtype="float32"):
        self.observation_space = spaces.Box(0, 255 if dtype == "uint8" else np.inf, (1,), dtype)
        self.offset, self.unit, self.pay = offset, unit, pay

    def toss(self):
        self.side = int(self.np_random.integers(2))
        return np.array([self.offset + self.unit * self.side])

    def about(self):
        return {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.calls = 0
        return self.toss(), self.about()

    def step(self, action):
        self.calls += 1
        reward = self.pay * (np.ravel(action)[0] == self.side)
        return self.toss(), reward, self.calls == 10, False, self.about()


class Drawn(Coin):
    """The coin as a dark patch in a picture, with the `axes` given."""

    def __init__(self, axes="hwc", dtype="uint8", top=255):
        super().__init__()
        self.axes, self.top = axes, top
        shape = [{"s": 2, "c": 3, "h": 36, "w": 40}[axis] for axis in axes]
        self.observation_space = spaces.Box(0, top, shape, dtype)

    def toss(self):
        super().toss()
        space = self.observation_space
        picture = np.full(space.shape, 0.8 * self.top)
        spans = {"h": slice(9, 19), "w": slice(4 + 20 * self.side, 14 + 20 * self.side)}
        picture[tuple(spans.get(axis, slice(None)) for axis in self.axes)] = 0.2 * self.top
        return picture.astype(space.dtype)


class Forbidding(Coin):
    """Its third option raises, from call `start` on. `how` is the way in which it says so."""

    def __init__(self, how, start=0, several=False):
        super().__init__()
        self.how, self.start, self.flags = how, start, [True, True, False] + [False, True] * several
        self.action_space = spaces.MultiDiscrete([3, 2]) if several else spaces.Discrete(3)
        if how == "method":
            self.action_masks = lambda: list(self.flags)

    def about(self):
        masks = {
            "info": {"action_mask": np.int8(self.flags)},
            "additive": {"action_mask": np.where(self.flags, 0, -1e9)},
            "list": {"action_mask": [0, 1]},
            "legal_actions": {"legal_actions": [0, 1]},
        }
        return masks.get(self.how, {}) if self.calls >= self.start else {}

    def step(self, action):
        taken = np.ravel(action)
        if self.calls >= self.start and (taken[0] == 2 or 0 in taken[1:]):
            raise PermissionError("forbidden")
        return super().step(action)


class MaskedInLaterEpisodes(Coin):
    def __init__(self, after=3):
        super().__init__()
        self.episodes, self.after = 0, after

    def about(self):
        self.episodes += self.calls == 10
        return {"action_mask": [1, 1]} if self.episodes > self.after and self.calls else {}


class Odd(Coin):
    def __init__(self, habit, options=None):
        super().__init__(pay=(options or {"pay": 1}).pop("pay", 0))
        self.habit, self.lived = habit, 0
        if habit == "wanders":
            os.chdir(tempfile.mkdtemp(dir="."))

    def about(self):
        odd = {7: 1, (1, 2): 1, "": 1, "vast": 10**400, "deep": {"nan": np.nan, "won": np.ones(1)}}
        odd["itself"] = [odd]
        return {"no info": None, "odd info": odd, "text info": "fine"}.get(self.habit, {})

    def step(self, action):
        shown, reward, ended, _, info = super().step(action)
        self.lived += 1
        if self.habit == "exits" and self.lived == 25:
            sys.exit(0)
        if self.habit == "arrays":
            return shown, [reward], np.array([ended]), np.zeros(1), {"is_success": np.ones(1, bool)}
        if self.habit == "four results":
            return shown, reward, ended, info
        return shown, reward, ended and self.habit != "endless", False, info


class Unseeded(Coin):
    def reset(self):
        return super().reset()[0]


class Solitary(Coin):
    taken = False

    def __init__(self):
        super().__init__()
        if Solitary.taken:
            raise ConnectionError("the engine is in use")
        Solitary.taken = True


class Lopsided(Coin):
    action_space = spaces.MultiDiscrete([2] * 40 + [3, 5000])


class Fickle(Coin):
    """It pays for heads, and from its 300th call on for nothing."""

    lived = 0

    def step(self, action):
        self.lived += 1
        shown, _, *rest = super().step(action)
        return shown, float(action == 1 and self.lived < 300), *rest
