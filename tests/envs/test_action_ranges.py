"""Box actions with any bounds, and of any type."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf
from gymnasium import spaces

import r2d2
from tests.helpers import toy
from tests.run_folders import scored

# Above a bound, below one, without any, pinned, and far from its one bound.
LOW, HIGH = [50, -np.inf, -np.inf, 7, -1000], [np.inf, -20, np.inf, 7, np.inf]


class Targets(gym.Env):
    """It pays for closeness to one point."""

    observation_space = spaces.Discrete(1)

    def __init__(self, whole=False):
        self.action_space = spaces.Box(np.float32(LOW), np.float32(HIGH))
        self.goal, self.unit = np.array([51.5, -21.5, 0.5, 7, -0.5]), 1
        if whole:
            self.action_space = spaces.Box(0, np.array([10**6, 5000]), dtype=np.int64)
            self.goal, self.unit = np.array([7e5, 1500]), np.array([4e5, 2000])

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert self.action_space.contains(action)
        return 0, -np.abs((action - self.goal) / self.unit).max(), True, False, {}


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "whole"), [("ppo", False), ("sac", False), ("ppo", True)])
def test_the_best_action_is_found_and_every_action_is_inside_the_box(agent, whole):
    settings = toy("", agent__name=agent, network__core="none", optimizer__learning_rate=0.01)
    settings |= {"env.id": f"{__file__}:Targets", "env.kwargs": {"whole": whole}}
    settings |= {"actors.envs": 16, "learner.batch_size": 16, "stop.updates": 120}
    settings |= {"agent.critic_size": 32, "stop.updates": 300} if agent == "sac" else {}
    assert r2d2.train(settings | {"actors.runtime": "onnx"}, run_dir="a")["env_restarts"] == 0
    assert scored("a", "--greedy", "--episodes=1")["mean_return"] > -0.25


def test_sacs_density_is_that_of_its_samples():
    from r2d2.agents.sac import squashed_sample

    for low, high in (-1, 1), (-1, 1e30), (-1e30, 1), (-1e30, 1e30), (-30, 1e30):
        normal = np.linspace(-3, 3, 601, dtype=np.float32)[:, None]
        outputs = tf.constant([[0.3, -0.5]] * len(normal))
        action, log_prob = squashed_sample(outputs, normal, np.float32([[low], [high]]))
        slope = np.gradient(action.numpy()[:, 0].astype(float), 0.01)
        expected = -0.5 * (normal[:, 0] ** 2 + np.log(2 * np.pi)) - np.log(slope)
        np.testing.assert_allclose(log_prob[1:-1], expected[1:-1], atol=0.01)
        assert low <= np.min(action) and np.max(action) <= high
