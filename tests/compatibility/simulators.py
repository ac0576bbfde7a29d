"""Simulators that the stored runs name. They must go on behaving as they do."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Aim(gym.Env):
    """Five steps, each paid for closeness to a cue. One action has only a lower bound, and the
    other is a wide range of whole numbers."""

    observation_space = spaces.Box(-1, 1, (1,))
    action_space = spaces.Dict(
        floor=spaces.Box(10, np.inf, (1,)), whole=spaces.Box(0, 300, (1,), np.int64)
    )

    def __init__(self, note=""):
        self.bonus = len(note)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self._cue(), {}

    def step(self, action):
        miss = abs(action["floor"][0] - 12 - self.cue[0]) + abs(action["whole"][0] - 100) / 100
        self.steps += 1
        return self._cue(), self.bonus - float(miss), self.steps == 5, False, {}

    def _cue(self):
        self.cue = self.np_random.uniform(-1, 1, 1).astype(np.float32)
        return self.cue


class MaskedByMethod(gym.Wrapper):
    """CartPole with a mask that allows only one action. The stored run ignores it."""

    def __init__(self):
        super().__init__(gym.make("CartPole-v1"))

    def action_masks(self):
        return [True, False]
