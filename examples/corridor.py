"""An environment: a sign at the start of a corridor says which way to turn at its end.

r2d2 train examples/corridor.yaml
"""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

FORWARD, LEFT, RIGHT = range(3)


class Corridor(gym.Env):
    def __init__(self, length: int = 5) -> None:
        self.length = length
        self.observation_space = spaces.Dict(
            sign=spaces.Discrete(3), distance=spaces.Box(0, 1, (1,), np.float32)
        )
        self.action_space = spaces.Discrete(3)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        super().reset(seed=seed)
        self.position, self.turn = 0, self.np_random.choice([LEFT, RIGHT])
        return self.observe(), self.info()

    def step(self, action: int) -> tuple[Any, float, bool, bool, dict]:
        if action == FORWARD:
            self.position += 1
            return self.observe(), 0.0, False, False, self.info()
        success = action == self.turn
        # Numbers in the last info reach TensorBoard, and `r2d2 eval` reports is_success.
        return self.observe(), float(success), True, False, {"is_success": success}

    def observe(self) -> dict[str, Any]:
        distance = np.array([1 - self.position / self.length], np.float32)
        return {"sign": self.turn if self.position == 0 else 0, "distance": distance}

    def info(self) -> dict[str, Any]:
        at_end = self.position == self.length
        return {"action_mask": np.array([not at_end, at_end, at_end])}
