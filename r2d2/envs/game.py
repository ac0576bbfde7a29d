"""A PettingZoo environment, parallel or turn-based, as a series of players' turns."""

from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from r2d2.data.codec import Misfit
from r2d2.system.errors import InputError

STATE = "state"  # In env.critic_keys, it names the game's `state()`.


class Turn(NamedTuple):
    """One row of a player's stream. All but the last of an episode ask for an action."""

    seat: int  # The player's place in `possible_agents`.
    observation: Any
    info: dict[Any, Any]
    reward: float  # All that the player was paid since its turn before.
    first: bool
    terminal: bool
    last: bool
    state: Any


class NotForGames(InputError):
    """Its arguments are what was asked for, and what to do instead."""

    def __str__(self) -> str:
        return "{} does not take a PettingZoo game. {}.".format(*self.args)


def is_pettingzoo(env: Any) -> bool:
    return any(kind.__module__.startswith("pettingzoo.") for kind in type(env).__mro__)


class Game(gym.Env):
    """`reset` gives turns in place of an observation. `step` takes and gives them by seat."""

    def __init__(self, env: Any, time_limit: int | None, wants_state: bool) -> None:
        if not getattr(env, "possible_agents", None):
            raise InputError(f"{env} has no possible_agents. List there all who may ever play.")
        self.game, self._ids, self._limit = env, list(env.possible_agents), time_limit
        self._seats = {player: seat for seat, player in enumerate(self._ids)}
        self.players = list(map(str, self._ids))
        self.spaces = [(env.observation_space(x), env.action_space(x)) for x in self._ids]
        shown = [space for space, _ in self.spaces if isinstance(space, gym.spaces.Dict)]
        self.has_state = wants_state and not any(STATE in space.spaces for space in shown)
        self._parallel = any(kind.__name__ == "ParallelEnv" for kind in type(env).__mro__)
        in_rounds = getattr(env, "metadata", {}).get("is_parallelizable")
        self.turn_based = not (self._parallel or in_rounds)

    def reset(self, **arguments: Any) -> Any:
        count = len(self._ids)
        self.totals, self.moves, self.over = [0.0] * count, [0] * count, False
        self._owed, self._seen = [0.0] * count, dict[int, Any]()  # Of those in an episode.
        result = self.game.reset(**arguments)
        if not self._parallel:
            return self._next_turn(), {}
        if not (isinstance(result, tuple) and len(result) == 2):
            raise InputError(f"reset gave {result!r:.80}, not the observations and the infos.")
        return self._round(result[0], {}, {}, result[1]), {}

    def step(self, actions: dict[int, Any]) -> Any:
        for seat in actions:
            self.moves[seat] += 1
        if not self._parallel:
            self.game.step(*actions.values())
            self._pay(self.game.rewards)
            return self._next_turn()
        named = {self._ids[seat]: action for seat, action in actions.items()}
        observations, rewards, terminated, truncated, infos = self.game.step(named)
        self._pay(rewards)
        return self._round(observations, terminated, truncated, infos)

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()

    def _round(self, observations: Any, terminated: Any, truncated: Any, infos: Any) -> list[Turn]:
        state, present, turns = self._state(), set(map(self._seat, self.game.agents)), []
        for seat in sorted(present | self._seen.keys()):
            player = self._ids[seat]
            cut = bool(truncated.get(player)) or self._out_of_time
            terminal = bool(terminated.get(player)) or not (cut or seat in present)
            if seat in self._seen or not (terminal or cut):
                seen = observations.get(player), (infos or {}).get(player)
                turns.append(self._turn(seat, *seen, terminal, cut, state))
        self.over = not self._seen
        return turns

    def _next_turn(self) -> list[Turn]:
        """The last rows of all who are done, as those are not asked again, and the next to move."""
        game, state, turns = self.game, self._state(), []
        terminated, truncated, agents = game.terminations, game.truncations, game.agents
        for seat in list(self._seen):
            player = self._ids[seat]
            if player not in agents:
                turns.append(self._turn(seat, None, None, True, False, state))
            elif terminated[player] or truncated[player] or self._out_of_time:
                seen, terminal = game.observe(player), bool(terminated[player])
                turns.append(self._turn(seat, seen, game.infos.get(player), terminal, True, state))
        self.over = self._out_of_time or all(terminated[x] or truncated[x] for x in agents)
        for _ in self._ids if not self.over else []:
            player = game.agent_selection
            if not (game.terminations[player] or game.truncations[player]):
                seen = game.observe(player), game.infos.get(player)
                return [*turns, self._turn(self._seat(player), *seen, False, False, state)]
            game.step(None)
        if not self.over:
            raise Misfit(f"{player} is done and stays selected. Call _was_dead_step in `step`")
        return turns

    def _turn(
        self, seat: int, observation: Any, info: Any, terminal: bool, cut: bool, state: Any
    ) -> Turn:
        first, last = seat not in self._seen, terminal or cut
        if observation is None and not last:
            raise Misfit(f"{self.players[seat]} is to act, and has no observation")
        before = self._seen.pop(seat, None)
        observation = before if observation is None else observation
        if not last:
            self._seen[seat] = observation
        reward, self._owed[seat] = self._owed[seat], 0.0
        return Turn(seat, observation, info or {}, reward, first, terminal, last, state)

    def _pay(self, rewards: dict[Any, Any]) -> None:
        for player, reward in rewards.items():
            try:
                seat, paid = self._seat(player), float(np.asarray(reward).item())
            except (ValueError, TypeError) as error:
                raise Misfit(f"{player}'s reward is {reward!r:.80} ({error})") from None
            self._owed[seat] += paid
            self.totals[seat] += paid

    def _seat(self, player: Any) -> int:
        if player not in self._seats:
            raise Misfit(f"{player!r} plays, and is not in possible_agents. Add it there")
        return self._seats[player]

    @property
    def _out_of_time(self) -> bool:
        return self._limit is not None and max(self.moves) >= self._limit

    def _state(self) -> Any:
        try:
            return np.array(self.game.state()) if self.has_state else None
        except NotImplementedError:
            raise InputError(
                f"env.critic_keys has {STATE!r}, but the game has no `state()`. Add one."
            ) from None
