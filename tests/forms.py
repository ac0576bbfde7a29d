"""Every form that a simulator can give a generated problem in."""

import functools

import gymnasium as gym
import numpy as np
from pettingzoo import ParallelEnv

from tests.generated import Problem


class SixValues(Problem):
    def step(self, action):
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, info.pop("cost", 0), terminated, truncated, info


class Game(ParallelEnv):
    possible_agents, metadata = ("only",), {}

    def __init__(self, number, breach=None, env_index=0):
        self.own = Problem(number, breach, env_index)
        if self.own.mask_in == "method":
            self.action_masks = lambda player: self.own.flags

    def observation_space(self, agent):
        return self.own.observation_space

    def action_space(self, agent):
        return self.own.action_space

    def reset(self, seed=None, options=None):
        self.agents = ["only"]
        return tuple({"only": x} for x in self.own.reset(seed=seed))

    def step(self, actions):
        return tuple({"only": x} for x in self.own.step(actions["only"]))


def _makers(num_envs, **problem):
    return [functools.partial(Problem, env_index=x, **problem) for x in range(num_envs)]


def gymnasiums(num_envs, mode, remote=False, **problem):
    if remote:
        return gym.vector.AsyncVectorEnv(_makers(num_envs, **problem), autoreset_mode=mode)
    return gym.vector.SyncVectorEnv(_makers(num_envs, **problem), copy=False, autoreset_mode=mode)


def stable_baselines(num_envs, remote=False, **problem):
    from stable_baselines3.common import vec_env

    makers = _makers(num_envs, **problem)
    return vec_env.SubprocVecEnv(makers, "fork") if remote else vec_env.DummyVecEnv(makers)


def stacked(values):
    """As arrays where they fit into one, and otherwise as they are."""
    if isinstance(values[0], dict):
        return {key: stacked([x[key] for x in values]) for key in values[0]}
    if isinstance(values[0], tuple):
        return tuple(map(stacked, zip(*values, strict=True)))
    alike = len({(np.shape(x), np.asarray(x).dtype.kind) for x in values}) == 1
    return np.array(values) if alike else np.fromiter(values, object)


class ByHand:
    """A batch that passes on whatever its members give, where a library would cast it."""

    final = "final_obs"

    def __init__(self, num_envs, mode="SameStep", **problem):
        self.own, self.mode = [make() for make in _makers(num_envs, **problem)], mode
        self.num_envs, self.metadata = num_envs, {"autoreset_mode": mode}
        self.single_observation_space = self.own[0].observation_space
        self.single_action_space = self.own[0].action_space
        if self.own[0].mask_in == "method":
            self.action_masks = lambda: [env.flags for env in self.own]

    def reset(self, *, seed=None, options=None):
        chosen = (options or {}).get("reset_mask", [True] * self.num_envs)
        self.shown = [
            env.reset(seed=seed) if chosen[x] else self.shown[x] for x, env in enumerate(self.own)
        ]
        self.over = [False] * self.num_envs
        return self.batch([x for x, _ in self.shown], [x for _, x in self.shown])

    def step(self, actions):
        results = [self.one_step(x, actions[x]) for x in range(self.num_envs)]
        self.shown = [(x[0], x[4]) for x in results]
        return self.batch(*zip(*results, strict=True))

    def one_step(self, place, action):
        env = self.own[place]
        if self.over[place] and self.mode == "NextStep":
            self.over[place], (observation, info) = False, env.reset()
            return observation, 0.0, False, False, info
        observation, *results, info = env.step(action)
        self.over[place] = results[1] is True or results[2] is True
        if self.over[place] and self.mode == "SameStep":
            finals = {self.final: observation, "final_info": info}
            observation, info = env.reset()
            info |= finals
        return observation, *results, info

    def batch(self, *columns):
        *columns, infos = columns
        merged = {}
        for key in {key for info in infos for key in info}:
            merged[f"_{key}"] = np.array([key in info for info in infos])
            values = [info.get(key, 0.0) for info in infos]
            merged[key] = stacked(values) if key == "cost" else np.fromiter(values, object)
        return *map(stacked, columns), merged

    def close(self):
        pass


class Declared(ByHand, gym.vector.VectorEnv):
    pass


class Undeclared(Declared):
    final = "final_observation"

    def __init__(self, num_envs, **problem):
        super().__init__(num_envs, **problem)
        self.metadata = {}


class Columns(Declared):
    def step(self, actions):
        observations, *results, info = super().step(actions)
        return observations, *(x[:, None] for x in results), info


class Tensors(ByHand, gym.Env):
    """As Isaac Lab's, but with final observations."""

    def __init__(self, num_envs, **problem):
        super().__init__(num_envs, **problem)
        self.metadata = {}

    def step(self, actions):
        return super().step(actions.numpy())

    def batch(self, *columns):
        import torch

        def converted(x):
            if isinstance(x, dict):
                return {key: converted(own) for key, own in x.items()}
            if isinstance(x, tuple):
                return tuple(map(converted, x))
            if x.dtype.kind not in "biuf":
                return x
            return torch.tensor(x, requires_grad=x.dtype.kind == "f")

        return converted(super().batch(*columns))


class LikeVecEnv(ByHand):
    final = "terminal_observation"

    def __init__(self, num_envs, **problem):
        super().__init__(num_envs, **problem)
        self.observation_space = self.single_observation_space
        self.action_space, self.next_seed = self.single_action_space, None

    def seed(self, seed):
        self.next_seed = seed

    def reset(self):
        observations, _ = super().reset(seed=self.next_seed)
        self.reset_infos, self.next_seed = [info for _, info in self.shown], None
        return observations

    def step(self, actions):
        observations, rewards, terminated, truncated, _ = super().step(actions)
        infos = [dict(info) for _, info in self.shown]
        for place in np.flatnonzero(self.over):
            first = self.reset_infos[place] = infos[place]
            infos[place] = first.pop("final_info") | {self.final: first.pop(self.final)}
            infos[place]["TimeLimit.truncated"] = truncated[place]
        return (
            observations,
            rewards,
            stacked([y or x for x, y in zip(terminated, truncated, strict=True)]),
            infos,
        )


def _form(name, **kwargs):
    return {"id": f"tests.forms:{name}", "kwargs": kwargs}


MODES = ("NextStep", "SameStep", "Disabled")
# These pass on a breach as it is.
PLAIN_FORMS = {
    "single": _form("Problem"),
    "six values": _form("SixValues"),
    "tasks": _form("Problem") | {"tasks": {"only": {}}},
    "game": _form("Game"),
    **{mode: _form("Declared", mode=mode) for mode in MODES},
    "undeclared": _form("Undeclared"),
    "columns": _form("Columns", mode="NextStep"),
    "tensors": _form("Tensors"),
    "like VecEnv": _form("LikeVecEnv"),
}
FORMS = PLAIN_FORMS | {
    **{f"SyncVectorEnv {mode}": _form("gymnasiums", mode=mode) for mode in MODES},
    "AsyncVectorEnv": _form("gymnasiums", mode="NextStep", remote=True),
    "DummyVecEnv": _form("stable_baselines"),
    "SubprocVecEnv": _form("stable_baselines", remote=True),
}
NEEDS = {
    "tensors": "torch",
    "DummyVecEnv": "stable_baselines3",
    "SubprocVecEnv": "stable_baselines3",
}
RESET_ALL_AT_ONCE = {"NextStep", "SameStep", "undeclared", "columns", "tensors", "like VecEnv"}
