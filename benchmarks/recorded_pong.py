"""An environment that costs next to nothing, to measure the data path alone."""

import functools

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.envs.choose import make_streams

_GAMES, _STEPS = 4, 200


@functools.cache
def recording() -> np.ndarray:
    """`uint8[steps, games, 84, 84]` of Pong, played at random."""
    games = make_streams(EnvSettings("ALE/Pong-v5"), range(_GAMES), 0)
    random = np.random.default_rng(0)
    games.reset(range(_GAMES))
    rows = (games.step([random.integers(6, size=_GAMES)]) for _ in range(_STEPS))
    return np.stack([row["observation"] for row in rows])


class RecordedPong(gym.vector.VectorEnv):
    single_observation_space = gym.spaces.Box(0, 255, (84, 84), np.uint8)
    single_action_space = gym.spaces.Discrete(6)

    def __init__(self, num_envs: int) -> None:
        self.num_envs, self._step = num_envs, 0
        self._frames = np.ascontiguousarray(recording()[:, np.arange(num_envs) % _GAMES])

    def reset(self, seed=None, options=None):
        return self._frames[0], {}

    def step(self, actions):
        self._step += 1
        never = np.zeros(self.num_envs, bool)
        return self._frames[self._step % _STEPS], np.zeros(self.num_envs), never, never, {}


gym.register("RecordedPong-v0", vector_entry_point=RecordedPong)
