"""A game of one's own: two players take one to three sticks, and who takes the last wins."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv

MOST = 15


class Nim(AECEnv):
    def __init__(self):
        self.metadata, self.possible_agents = {"name": "nim"}, ["first", "second"]
        shown = {"sticks": spaces.Discrete(MOST + 1), "action_mask": spaces.MultiBinary(3)}
        self._spaces = spaces.Dict(shown), spaces.Discrete(3)
        self._random = np.random.default_rng()

    def observation_space(self, agent):
        return self._spaces[0]

    def action_space(self, agent):
        return self._spaces[1]

    def reset(self, seed=None, options=None):
        if seed is not None:
            self._random = np.random.default_rng(seed)
        self.sticks = int(self._random.integers(8, MOST + 1))
        self.agents, self.agent_selection = list(self.possible_agents), "first"
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent):
        return {"sticks": self.sticks, "action_mask": np.arange(1, 4) <= self.sticks}

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        self.sticks -= int(action) + 1
        if not self.sticks:
            self.rewards = {agent: 1 if agent == mover else -1 for agent in self.agents}
            self.terminations = dict.fromkeys(self.agents, True)
            self._accumulate_rewards()
        self.agent_selection = "second" if mover == "first" else "first"


def perfect(observation):
    """It leaves a multiple of four, where it can."""
    return max(observation["sticks"] % 4, 1) - 1


def person(observation):
    return int(input(f"{observation['sticks']} sticks. Take 1, 2 or 3: ")) - 1
