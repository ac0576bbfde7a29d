"""One-step tasks on every kind of space: a hidden bit is shown, and the action must tell it."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple

OBSERVATIONS = {
    "float": Box(-1, 1, (), np.float64),
    "far": Box(5000, 5002, (2, 2), np.float32),
    "integer": Box(-9, 90, (2, 1, 2, 1), np.int16),
    "picture": Box(0, 255, (3, 36, 36), np.uint8),
    "grid": Box(0, 1, (5, 6, 2), bool),
    "discrete": Discrete(4, start=-2),
    "multi": MultiDiscrete([[2, 3], [4, 2]], start=[[1, 1], [0, -1]]),
    "binary": MultiBinary(3),
    "nested": Dict(
        a=Tuple([Text(3, charset="aé"), Dict(b=Discrete(2))]), c=Box(0, 9, (5, 5), np.uint8)
    ),
}
ACTIONS = {
    "discrete": Discrete(4, start=3),
    "multi": MultiDiscrete([[3, 4]], start=[[-1, 2]]),
    "binary": MultiBinary(2),
    "box": Box(np.float32([0.1, -30]), np.float32([0.3, 50])),
    "scalar": Box(0.1, 0.7, (), np.float64),
    "choices": Dict(a=Discrete(3), b=Tuple([MultiBinary(1), Box(-1, 1, (1,), np.int8)])),
    "mixed": Tuple([Discrete(3), Dict(push=Box(-2, 2, (1,), np.float32))]),
}


def extreme(space, bit):
    """The space's lowest value or its highest."""
    if isinstance(space, Dict):
        return {key: extreme(part, bit) for key, part in space.items()}
    if isinstance(space, Tuple):
        return tuple(extreme(part, bit) for part in space)
    if isinstance(space, Text):
        return "éé" if bit else "a"
    if isinstance(space, Box):
        return (space.high if bit else space.low).copy()
    if isinstance(space, MultiBinary):
        return np.full(space.shape, bit, np.int8)
    return space.start + bit * ((space.n if isinstance(space, Discrete) else space.nvec) - 1)


class Quiz(gym.Env):
    """The reward is 1 at the right extreme of the action space, and falls to 0 at the other.

    A mask forbids every option but a choice's first and last, or at random allows them all.
    """

    def __init__(self, shown, taken, mask=None):
        self.shown, self.action_space, self.mask = OBSERVATIONS[shown], ACTIONS[taken], mask
        self.observation_space = self.shown
        self.ends = [
            gym.spaces.flatten(self.action_space, extreme(self.action_space, bit)) for bit in (0, 1)
        ]
        if mask == "observation":
            self.observation_space = Dict(
                bit=self.shown, action_mask=MultiBinary(len(self.ends[0]))
            )

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.bit = int(self.np_random.integers(2))
        observation = extreme(self.shown, self.bit)
        self.allowed = (self.ends[0] + self.ends[1] + (self.np_random.random() < 0.3)) > 0
        if self.mask == "observation":
            observation = {"bit": observation, "action_mask": self.allowed.astype(np.int8)}
        self.observation = observation
        return observation, {"action_mask": self.allowed} if self.mask == "info" else {}

    def step(self, action):
        assert self.action_space.contains(action), action
        flat = gym.spaces.flatten(self.action_space, action)
        assert not self.mask or self.allowed[flat > 0].all(), action
        varies = self.ends[0] != self.ends[1]
        miss = (
            np.abs(flat - self.ends[self.bit])[varies] / np.abs(self.ends[1] - self.ends[0])[varies]
        )
        return self.observation, 1 - miss.mean(), True, False, {}
