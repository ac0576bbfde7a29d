"""An environment with a set, and with a fact that only a critic may know.

r2d2 train examples/pantry.yaml
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

SHELVES = 3


class Pantry(gym.Env):
    """Some jars stand on three shelves. Open the shelf of the jar that spoils first."""

    action_space = spaces.Discrete(SHELVES)
    jar = spaces.Dict(shelf=spaces.Discrete(SHELVES), days=spaces.Box(0, 1, (1,), np.float32))
    observation_space = spaces.Dict(jars=spaces.Sequence(jar), urgent=spaces.Discrete(SHELVES))

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        random = self.np_random
        jars = tuple(
            {"shelf": random.integers(SHELVES), "days": random.random(1, np.float32)}
            for _ in range(random.integers(1, 6))
        )
        self.shown = {"jars": jars, "urgent": min(jars, key=lambda jar: jar["days"][0])["shelf"]}
        return self.shown, {}

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        return self.shown, float(action == self.shown["urgent"]), True, False, {}
