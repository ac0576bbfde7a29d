"""Stable-Baselines3's PPO on MPE's simple_spread, with one policy for all players.

Run it with a Python that has stable-baselines3 and mpe2, as: spread_with_sb3.py STEPS SEED
Steps are of single players, as ours are. Its discount, rate and scaling are `spread-ppo`'s.
"""

import sys
from typing import Any

import numpy as np
import torch
from mpe2 import simple_spread_v4
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

PLAYERS, LENGTH = 3, 25


class Games(VecEnv):
    """Each player of each game is an environment."""

    def __init__(self, count: int, seed: int) -> None:
        self._games, self._seed = [simple_spread_v4.parallel_env() for _ in range(count)], seed
        game = self._games[0]
        spaces = game.observation_space("agent_0"), game.action_space("agent_0")
        super().__init__(count * PLAYERS, *spaces)

    def reset(self) -> np.ndarray:
        seen = [x.reset(seed=1000 * self._seed + n)[0] for n, x in enumerate(self._games)]
        return np.array([observation for own in seen for observation in own.values()])

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions.reshape(-1, PLAYERS)

    def step_wait(self) -> Any:
        rows = []
        for game, actions in zip(self._games, self._actions, strict=True):
            last, rewards, *_ = game.step(dict(zip(game.agents, actions, strict=True)))
            over = not game.agents
            seen = game.reset()[0] if over else last
            for player in game.agents:
                info = {"terminal_observation": last[player], "TimeLimit.truncated": True}
                rows.append((seen[player], rewards[player], over, info if over else {}))
        *arrays, infos = zip(*rows, strict=True)
        return *map(np.array, arrays), list(infos)

    def get_attr(self, *arguments: Any, **more: Any) -> list[None]:
        return [None] * self.num_envs

    close = set_attr = env_method = env_is_wrapped = get_attr


def score(act: Any) -> float:
    games = Games(500, 9000)
    seen, total = games.reset(), 0.0
    for _ in range(LENGTH):
        seen, rewards, *_ = games.step(act(seen))
        total += rewards.mean()
    return total


def main() -> None:
    steps, seed = map(int, sys.argv[1:])
    torch.set_num_threads(1)
    envs = VecNormalize(Games(8, seed), gamma=0.9)
    settings = {"n_steps": 50, "batch_size": 300, "gamma": 0.9, "ent_coef": 0.01}
    model = PPO("MlpPolicy", envs, lambda left: 1e-3 * left, seed=seed, **settings).learn(steps)
    trained = score(lambda seen: model.predict(envs.normalize_obs(seen))[0])
    random = np.random.default_rng(seed)
    print(f"PPO {trained:.2f}, random {score(lambda seen: random.integers(5, size=len(seen))):.2f}")


if __name__ == "__main__":
    main()
