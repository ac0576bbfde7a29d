"""Small PettingZoo games and tasks whose right answers are known."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

BOX = spaces.Box(-100, 100, (2,), np.float32)


class Relay(ParallelEnv):
    """Players come and go. An observation is the player's number and the step, and a reward is 10
    times the one plus the other."""

    SHIFTS = ((0, 3), (0, 9), (2, 6), (5, 9))  # Player 0 is also back from step 5 to 8.
    possible_agents = ("p0", "p1", "p2", "p3")

    def observation_space(self, agent):
        return BOX

    def action_space(self, agent):
        return spaces.Discrete(2)

    def reset(self, seed=None, options=None):
        self.now, self.agents = 0, ["p0", "p1"]
        return self._seen(self.agents), {}

    def step(self, actions):
        assert list(actions) == self.agents
        self.now += 1
        shifts = [*enumerate(self.SHIFTS), (0, (5, 8))]
        self.agents = sorted(f"p{n}" for n, (start, end) in shifts if start <= self.now < end)
        rewards = {x: 10 * int(x[1]) + self.now for x in actions}
        done = {x: x not in self.agents for x in actions}
        return self._seen({*actions, *self.agents}), rewards, done, {}, {}

    def state(self):
        return np.array([self.now, len(self.agents), 7.0])

    def _seen(self, agents):
        return {x: np.float32([int(x[1]), self.now]) for x in agents}


class Tolls(AECEnv):
    """Three take turns, and each move pays all of them at random. `c` drops out early.

    Its mask is in `info`. The observation is what the player has been paid so far.
    """

    possible_agents, metadata = ("a", "b", "c"), {}

    def observation_space(self, agent):
        return BOX

    def action_space(self, agent):
        return spaces.Discrete(3)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.agents, self.agent_selection, self.moves = list(self.possible_agents), "a", 0
        self.rewards, self._cumulative_rewards, self.paid, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(5)
        )
        self.infos = {x: {"action_mask": np.int8([0, 1, 1])} for x in self.agents}

    def observe(self, agent):
        return np.float32([self.possible_agents.index(agent), self.paid[agent]])

    def step(self, action):
        mover = self.agent_selection
        if self.terminations[mover]:
            return self._was_dead_step(action)
        assert action != 0
        self.moves += 1
        for agent in self.agents:
            self.rewards[agent] = int(self.random.integers(-3, 4))
            self.paid[agent] += self.rewards[agent]
            self.terminations[agent] = self.moves >= (4 if agent == "c" else 9)
        self.agent_selection = self.agents[(self.agents.index(mover) + 1) % len(self.agents)]
        self._deads_step_first()


class Signal(ParallelEnv):
    """The speaker sees one of three colours, and the listener must name it from what is said."""

    possible_agents = ("speaker_0", "listener_0")

    def __init__(self, continuous=False, any_order=True):
        self.continuous, self.any_order = continuous, any_order

    def observation_space(self, agent):
        return spaces.Discrete(3) if agent == "speaker_0" else spaces.Box(0, 1, (4,), np.float32)

    def action_space(self, agent):
        size = 4 if agent == "speaker_0" else 3
        return spaces.Box(-1, 1, (size,)) if self.continuous else spaces.Discrete(size)

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.agents, self.colour, self.said = (
            list(self.possible_agents),
            self.random.integers(3),
            None,
        )
        return self._seen(), {}

    def step(self, actions):
        assert list(actions) == self.agents or self.any_order
        speaker, listener = (np.argmax(x) if self.continuous else x for x in actions.values())
        done, self.said = self.said is not None, speaker
        reward = float(done and listener == self.colour)
        self.agents = [] if done else self.agents
        return self._seen(), dict.fromkeys(actions, reward), dict.fromkeys(actions, done), {}, {}

    def _seen(self):
        return {"speaker_0": self.colour, "listener_0": np.float32(np.arange(4) == self.said)}


class Guess(gym.Env):
    """It shows its `sign` and a bit, and pays `scale` for the bit or, with a sign, its opposite."""

    observation_space, action_space = BOX, spaces.Discrete(2)

    def __init__(self, scale=1.0, length=5, sign=0, actions=2):
        self.scale, self.length, self.sign = scale, length, sign
        self.action_space = spaces.Discrete(actions)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.now, self.options = 0, options or {}
        return self._next(), {}

    def step(self, action):
        self.now, right = self.now + 1, action == self.bit ^ (self.sign % 2)
        return self._next(), self.scale * right, self.now == self.length, False, dict(self.options)

    def _next(self):
        self.bit = int(self.np_random.integers(2))
        return np.float32([self.sign, self.bit])
