"""Small tasks with a limit, with a goal, or with a reward that is hard to find."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Throttle(gym.Env):
    """Five steps. Going fast pays 1 and wears by one `unit`."""

    observation_space, action_space = spaces.Discrete(6), spaces.Discrete(2)

    def __init__(self, unit=1.0, fixed=0.0):
        self.unit, self.fixed = unit, fixed

    def reset(self, *, seed=None, options=None):
        self.now = 0
        return 0, {}

    def step(self, action):
        self.now += 1
        info = {"Wear": self.unit * action + self.fixed, "heat": {"core": 0.5}}
        return self.now, float(action), self.now == 5, False, info


def always_fast(observation):
    return 1


class Line(gym.Env):
    """A walk of at most six steps to a goal. Its reward function takes no batches."""

    action_space = spaces.Discrete(2)

    def __init__(self, stops=True, bonus=0.0, pit=None):
        self.stops, self.bonus, self.pit = stops, bonus, pit
        place = spaces.Box(-10, 10, (1,), np.float32)
        self.observation_space = spaces.Dict(
            achieved_goal=place, desired_goal=place, observation=spaces.Discrete(7)
        )

    def compute_reward(self, achieved, desired, info):
        return info["toll"] - float(achieved[0] != desired[0])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.goal, self.now = 0, self.np_random.choice([-1, 1, 2, 3]), 0
        return self.seen(), {}

    def step(self, action):
        self.place, self.now = self.place + 2 * action - 1, self.now + 1
        info = {"toll": -self.now / 8} | self.about()
        reward = self.compute_reward([self.place], [self.goal], info) + self.bonus
        ends = (self.stops and self.place == self.goal) or self.place == self.pit
        return self.seen(), reward, ends, self.now == 6, info

    def about(self):
        return {}

    def seen(self):
        goals = {"achieved_goal": self.place, "desired_goal": self.goal}
        return {k: np.float32([x]) for k, x in goals.items()} | {"observation": self.now}


class Ladder(gym.Env):
    """Going up pays the new height, and the ladder has four rungs. An episode has eight steps."""

    observation_space, action_space = spaces.Discrete(4), spaces.Discrete(2)

    def __init__(self, scale=1.0):
        self.scale = scale

    def reset(self, *, seed=None, options=None):
        self.height, self.now = 0, 0
        return 0, {}

    def step(self, action):
        self.height, self.now = int(np.clip(self.height + 2 * action - 1, 0, 3)), self.now + 1
        return self.height, self.scale * self.height, False, self.now == 8, {}


def always_down(observation):
    return 0


def walkers(num_envs=3, mode="NextStep"):
    return gym.vector.SyncVectorEnv([Line] * num_envs, copy=False, autoreset_mode=mode)


def five_walkers():
    return walkers(5, "SameStep")


class Moving(Line):
    """As Gymnasium-Robotics' mazes: it pays for the goal that it shows, and then moves that."""

    def __init__(self):
        super().__init__(stops=False)

    def compute_terminated(self, achieved, desired, info):
        raise NotImplementedError

    def step(self, action):
        result = super().step(action)
        self.goal = -self.goal if self.place == self.goal else self.goal
        return result


class Batches(Line):
    """As Stable-Baselines3's HER asks for: its reward function takes nothing but batches."""

    def compute_reward(self, achieved, desired, infos):
        if isinstance(achieved, list):  # From `step`.
            return super().compute_reward(achieved, desired, infos)
        return np.array([info["toll"] for info in infos]) - np.any(achieved != desired, axis=1)


class OwnGoal(Line):
    def compute_reward(self, achieved, desired, info):
        return super().compute_reward(achieved, [info["goal"]], info)

    def about(self):
        return {"goal": self.goal}


class OwnEnd(Line):
    def compute_terminated(self, achieved, desired, info):
        return info["there"]

    def about(self):
        return {"there": self.place == self.goal}


class Unpaid(Line):
    compute_reward = None

    def step(self, action):
        return self.seen(), 0, True, False, {}


class Endless(Line):
    def step(self, action):
        self.place, self.now = np.clip(self.place, -8, 8), 0
        return super().step(action)


def remote_walkers(num_envs):
    return gym.vector.AsyncVectorEnv([Batches] * num_envs)
