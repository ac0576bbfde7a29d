"""One task as every kind of simulator. Of three options, only the one that is shown is allowed.

An episode has four steps, and each pays 1 for an allowed option. `mask` says where the mask is,
`success` names the key that tells of it, and `old` gives Gym's four results.
"""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv


class Single(gym.Env):
    action_space = spaces.Discrete(3)

    def __init__(self, mask="info", key="action_mask", success="is_success", old=False):
        self.mask, self.key, self.success, self.old = mask, key, success, old
        parts = {key: spaces.MultiBinary(3)} if mask == "observation" else {}
        self.observation_space = spaces.Dict({"open": spaces.Discrete(3), **parts})
        if mask == "method":
            self.action_masks = self.flags

    def flags(self):
        return np.int8(np.arange(3) == self.open)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now, self.open = 0, self.np_random.integers(3)
        return self.shown()

    def step(self, action):
        reward, self.now = float(action == self.open), self.now + 1
        self.open = (self.open + self.np_random.integers(1, 3) * (self.now % 2 == 0)) % 3
        observation, info = self.shown()
        more = {self.success: self.now == 4, "costs": {"fuel": reward / 2}}
        ends = [self.now == 4] + [False] * (not self.old)
        return observation, reward, *ends, info | more

    def shown(self):
        masks = {"info": self.flags(), "additive": np.where(self.flags(), 0, -1e9)}
        info = {self.key: masks[self.mask]} if self.mask in masks else {}
        seen = {self.key: self.flags()} if self.mask == "observation" else {}
        return seen | {"open": self.open}, info


class _Two:
    """Two players, each with a task of its own."""

    possible_agents, metadata = ("a", "b"), {}

    def __init__(self, **habits):
        self.own = {player: Single(**habits) for player in self.possible_agents}
        if habits.get("mask") == "method":
            self.action_masks = lambda: {x: env.flags() for x, env in self.own.items()}

    def observation_space(self, agent):
        return self.own[agent].observation_space

    def action_space(self, agent):
        return Single.action_space

    def begin(self, seed):
        self.agents = list(self.possible_agents)
        seeds = [None, None] if seed is None else [seed, seed + 1]
        return by_player({x: self.own[x].reset(seed=n) for x, n in zip("ab", seeds, strict=True)})


def by_player(results):
    return tuple(dict(zip(results, x, strict=True)) for x in zip(*results.values(), strict=True))


class Parallel(_Two, ParallelEnv):
    def reset(self, seed=None, options=None):
        return self.begin(seed)

    def step(self, actions):
        result = by_player({x: self.own[x].step(action) for x, action in actions.items()})
        self.agents = [x for x in self.agents if not result[2][x]]
        return result


class TurnBased(_Two, AECEnv):
    def reset(self, seed=None, options=None):
        (self.seen, self.infos), self.agent_selection = self.begin(seed), "a"
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )

    def observe(self, agent):
        return self.seen[agent]

    def step(self, action):
        me = self.agent_selection
        if self.terminations[me]:
            return self._was_dead_step(action)
        self._clear_rewards()
        result = self.own[me].step(action)
        self.seen[me], self.rewards[me], self.terminations[me], *_, self.infos[me] = result
        self.agent_selection = self.agents[(self.agents.index(me) + 1) % len(self.agents)]


class Vector(gym.vector.SyncVectorEnv):
    def __init__(self, num_envs=2, autoreset="NextStep", **habits):
        self.old = habits.pop("old", False)
        super().__init__([lambda: Single(**habits)] * num_envs, autoreset_mode=autoreset)
        if habits.get("mask") == "method":
            self.action_masks = lambda: [env.flags() for env in self.envs]

    def step(self, actions):
        *result, truncated, info = super().step(actions)
        return *result, *[truncated] * (not self.old), info


if "KindsVector-v0" not in gym.registry:
    gym.register("KindsVector-v0", Single, vector_entry_point=Vector)

KINDS = {
    "single": {"id": "tests.kinds:Single"},
    "processes": {"id": "tests.kinds:Single", "processes": True},
    "tasks": {"id": "tests.kinds:Single", "tasks": {"one": {}, "other": {}}},
    "parallel": {"id": "tests.kinds:Parallel"},
    "turns": {"id": "tests.kinds:TurnBased"},
    "vector": {"id": "tests.kinds:KindsVector-v0", "native": True},
}
