"""Tasks whose actions are items."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Nearest(gym.Env):
    """Pays for picking the place that is nearest to a target. It gives no mask."""

    def __init__(self, slots=6):
        places = spaces.Sequence(spaces.Box(-1, 1, (1,)), stack=True)
        self.observation_space = spaces.Dict(places=places, target=spaces.Box(-1, 1, (1,)))
        self.action_space = spaces.Discrete(slots)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        count = self.np_random.integers(self.action_space.n - 2, self.action_space.n + 1)
        places = self.np_random.uniform(-1, 1, (count, 1)).astype(np.float32)
        self.seen = {"places": places, "target": self.np_random.choice(np.float32([-1, 1]), 1)}
        return self.seen, {}

    def step(self, action):
        distances = np.abs(self.seen["places"] - self.seen["target"])[:, 0]
        return self.seen, float(distances[action] < distances.min() + 0.2), True, False, {}


class Follow(gym.Env):
    """On a ring of like nodes, pays for picking the one that the marked node points to."""

    def __init__(self, nodes=5):
        self.observation_space = spaces.Graph(spaces.Discrete(2), None)
        self.action_space = spaces.Discrete(nodes)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        ring = self.np_random.permutation(self.action_space.n)
        marks = (np.arange(len(ring)) == ring[0]).astype(np.int64)
        self.seen = spaces.GraphInstance(marks, None, np.stack([ring, np.roll(ring, -1)], 1))
        self.answer = ring[1]
        return self.seen, {}

    def step(self, action):
        return self.seen, float(action == self.answer), True, False, {}
