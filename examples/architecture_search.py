"""Architecture search as an environment: choose a network layer by layer, and get its score.

The network's hidden layers are random and only its last layer is fitted, so an episode is
quick. To search for your own, put real training in `score`, and set `env.processes`.
"""

import gymnasium as gym
import numpy as np

ACTIVATIONS = [np.tanh, np.sin, np.abs]
WIDTHS = [4, 16, 64]
LAYERS = [(activation, width) for activation in ACTIVATIONS for width in WIDTHS]
MOST_LAYERS, COST_PER_UNIT, POINTS = 3, 0.001, 128


def score(layers: list[int], random: np.random.Generator) -> float:
    """The explained variance on held-out points, less a cost for size."""
    x = random.uniform(-2, 2, (2 * POINTS, 2))
    y = np.sin(2 * x[:, 0]) * np.cos(x[:, 1])
    for activation, width in (LAYERS[layer] for layer in layers):
        weights = random.normal(0, 1.5 / np.sqrt(x.shape[1]), (x.shape[1], width))
        x = activation(x @ weights + random.normal(size=width))
    seen = x[:POINTS]
    fitted = np.linalg.solve(seen.T @ seen + 0.01 * np.eye(x.shape[1]), seen.T @ y[:POINTS])
    explained = 1 - np.mean((x[POINTS:] @ fitted - y[POINTS:]) ** 2) / y.var()
    return max(explained, 0.0) - COST_PER_UNIT * sum(LAYERS[layer][1] for layer in layers)


class ArchitectureSearch(gym.Env):
    """The agent sees only the depth so far. Its memory holds the layers that it has chosen."""

    observation_space = gym.spaces.Discrete(MOST_LAYERS + 1)
    action_space = gym.spaces.Discrete(len(LAYERS) + 1)  # The last action ends the network.

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.layers = []
        return 0, {}

    def step(self, action):
        if action < len(LAYERS):
            self.layers.append(int(action))
        ended = action == len(LAYERS) or len(self.layers) == MOST_LAYERS
        reward = score(self.layers, self.np_random) if ended else 0.0
        return len(self.layers), reward, ended, False, {"depth": len(self.layers)}
