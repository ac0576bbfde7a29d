"""Games that follow PettingZoo's rules in unusual ways."""

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.classic import tictactoe_v3
from pettingzoo.utils.wrappers import MultiEpisodeEnv


class Simple:
    possible_agents, metadata = ("a", "b"), {}

    def observation_space(self, agent):
        return spaces.Discrete(50)

    def action_space(self, agent):
        return spaces.Discrete(2)


class Rounds(Simple, ParallelEnv):
    """A subclass says who begins, and what each round pays and who is left after it."""

    def reset(self, seed=None, options=None):
        if seed is not None:
            self.random = np.random.default_rng(seed)
        self.now, self.agents = 0, self.begin()
        return dict.fromkeys(self.agents, 0), {}

    def begin(self):
        return list(self.possible_agents)

    def step(self, actions):
        assert list(actions) == self.agents
        self.now += 1
        rewards, self.agents = self.play(actions)
        done = {x: x not in self.agents for x in actions}
        return dict.fromkeys([*actions, *self.agents], self.now), rewards, done, {}, {}


class Legacy(Rounds):
    """`a` leaves at once, and is paid for its move in each later round."""

    def play(self, actions):
        self.move = actions.get("a", getattr(self, "move", 0))
        return {"a": (self.now > 1) * (1 + self.move)}, ["b"] * (self.now < 4)


class Queue(Rounds):
    """Customers have new names without end. Two are served at a time, for two rounds each."""

    possible_agents = None

    def __init__(self, tips=False):
        self.tips = tips

    def begin(self):
        return ["customer_0"]

    def play(self, actions):
        rewards = dict.fromkeys(actions, 1.0)
        rewards |= {f"customer_{self.now - 3}": 10.0} if self.tips and self.now > 2 else {}
        return rewards, [f"customer_{n}" for n in (self.now - 1, self.now) if self.now < 7]


class Pickup(Rounds):
    """Two of five play. The one who chooses the higher number wins."""

    possible_agents = tuple("abcde")

    def begin(self):
        return sorted(self.random.choice(self.possible_agents, 2, replace=False).tolist())

    def play(self, actions):
        one, other = actions
        lead = float(actions[one]) - float(actions[other])
        return {one: lead, other: -lead}, []


class Sleeper(Rounds):
    """Nothing is paid in the first 40 games after a seed. Then the higher number wins."""

    games = 0

    def reset(self, seed=None, options=None):
        self.games *= seed is None
        return super().reset(seed, options)

    def play(self, actions):
        self.games += 1
        lead = (float(actions["a"]) - float(actions["b"])) * (self.games > 40)
        return {"a": lead, "b": -lead}, []


class Fragile(Rounds):
    def play(self, actions):
        return {}, self.agents * (self.now < 3)

    def state(self):
        return np.float32([self.now / len(self.agents)])


class Turns(Simple, AECEnv):
    """Six moves, each of which pays 1 and the action. `keeps` says where the game notes that."""

    def __init__(self, keeps="both", after=0):
        self.keeps, self.after, self.games = keeps, after, 0

    def reset(self, seed=None, options=None):
        self.agents, self.agent_selection, self.moves = ["a", "b"], "a", 0
        self.rewards, self._cumulative_rewards, self.terminations, self.truncations = (
            dict.fromkeys(self.agents, 0) for _ in range(4)
        )
        self.infos, self.paid, self.games = {"a": {}, "b": {}}, {"a": 0, "b": 0}, self.games + 1
        self.games = self.games if seed is None else 1

    def observe(self, agent):
        return self.paid[agent]

    def step(self, action):
        me = self.agent_selection
        if self.terminations[me]:
            return self._was_dead_step(action)
        paid = dict.fromkeys(self.agents, (1 + action) * (self.games > self.after))
        self._cumulative_rewards[me] = 0
        for x in self.agents:
            self.paid[x] += paid[x]
            self.rewards[x] = {"last": 0, "twice": 2 * paid[x]}.get(self.keeps, paid[x])
            self._cumulative_rewards[x] += paid[x] * (self.keeps != "rewards")
        self.moves, self.agent_selection = self.moves + 1, "b" if me == "a" else "a"
        self.terminations = dict.fromkeys(self.agents, self.moves == 6)


def three_games():
    return MultiEpisodeEnv(tictactoe_v3.env(), 3)
