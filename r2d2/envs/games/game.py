"""A PettingZoo environment, parallel or turn-based, as a series of players' turns."""

import contextlib
import copy
import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.data.codec import BadValue
from r2d2.data.conventions import MASK_METHOD
from r2d2.envs.contract import flag
from r2d2.envs.games.seats import Seats, Turn
from r2d2.envs.games.survey import STATE, describe_players
from r2d2.envs.plain import Began, Begin, Survey
from r2d2.envs.wrappers import Repeat
from r2d2.errors import InputError


class Score(NamedTuple):
    """Of a game so far."""

    totals: list[tuple[int, float]]  # The seat and the return of each player who took part.
    returns: tuple[float, ...]  # By seat.
    steps: int  # The most moves of a player.
    out_of_time: bool


class Round(NamedTuple):
    turns: list[Turn]
    score: Score
    over: bool


class Game:
    """`step` takes actions by seat, and gives a Round, as `begin` does for an observation."""

    turn_based = False

    def __init__(self, env: Any, settings: EnvSettings) -> None:
        self.game = env
        self.core = env.unwrapped
        self._mask_key = settings.mask_key
        self._strict = settings.strict
        self.listed = list(getattr(env, "possible_agents", None) or [])
        self.players = list(map(str, self.listed))
        self.at_start = len(self.listed)
        examples = self.listed
        self._in_order = settings.format > 2
        if not self.listed:
            env.reset(seed=0)
            if not env.agents:
                raise InputError(f"{env} begins without players. List them in possible_agents.")
            self.players = [f"player_{seat}" for seat in range(settings.max_players)]
            self.at_start = len(env.agents)
            examples = env.agents[:1] * len(self.players)
        self.spaces = [(env.observation_space(x), env.action_space(x)) for x in examples]
        self.seats = Seats(self.listed, len(self.players))
        self._latest_state: Any = None
        self._times = settings.action_repeat
        shown = [space for space, _ in self.spaces if isinstance(space, gym.spaces.Dict)]
        self.has_state = STATE in settings.critic_keys and all(STATE not in x.spaces for x in shown)
        holders = (x for x in (env, env.unwrapped) if getattr(x, MASK_METHOD, None) is not None)
        self.mask_holder = next(holders, None) if settings.seeks_more_masks else None

    def survey(self, settings: EnvSettings, first: Callable[[], Any]) -> Survey:
        """Its specs are by player."""
        shown = first()[0]
        specs = describe_players(self, settings, shown.turns if shown else [])
        survey = Survey(Form.GAME, specs, self.at_start, players=tuple(self.players))
        return survey._replace(named=bool(self.listed), turn_based=self.turn_based)

    def method(self, name: str) -> Any:
        return getattr(self.core, name, None)

    def begin(self, request: Begin) -> Began:
        self.seats.clear()
        self.over = False
        self._longest = 0
        self._limit = request.limit
        self._repeats = defaultdict[Any, Repeat](lambda: Repeat(self._times, self._mask_key))
        self._repeated: dict[Any, Any] = {}  # The next actions of those who are in a repeat.
        self._begin(self.game.reset(**request.arguments()))
        return Began((Round(self.seats.turns(self.over), self._score(), self.over), {}))

    def step(self, actions: dict[int, Any]) -> Any:
        seats = self.seats
        named = {x: actions[seats.seat_of[x]] for x in seats.playing if seats.seat_of[x] in actions}
        seats.moves.update(named.keys())
        self._longest = max([self._longest, *map(seats.moves.__getitem__, named)])
        if self._times > 1:
            for player, action in named.items():
                self._repeats[player].begin(action)
        # A game may go by their order. Before format 3, that was the one in which policies acted.
        if not self._in_order:
            named = dict(sorted(named.items(), key=lambda x: [*actions].index(seats.seat_of[x[0]])))
        while True:
            named = named | self._repeated
            self._repeated = {}
            order = self.listed if self._in_order and self.listed else named
            self._move({x: named[x] for x in order if x in named})
            if self._strict and not self.over and self.out_of_time:  # A new mask ended a repeat.
                seats.truncate(self._latest_state)
                self.over = True
                self._repeated = {}
            if (turns := seats.turns(self.over)) or not self._repeated:
                return Round(turns, self._score(), self.over)
            named = {}

    def render(self) -> Any:
        return self.game.render()

    def close(self) -> None:
        self.game.close()

    @property
    def out_of_time(self) -> bool:
        if self._limit is None or self._longest < self._limit:
            return False
        repeating = [k for k, x in self._repeats.items() if x.left or k in self._repeated]
        return all(self.seats.moves[player] != self._limit for player in repeating)

    def _score(self) -> Score:
        seats = self.seats
        returns = [0.0] * len(self.players)
        played = [x for x in seats.seat_of if seats.moves[x] or seats.totals[x]]
        totals = [(seats.seat_of[player], seats.totals[player]) for player in played]
        for seat, total in totals:
            returns[seat] += total
        return Score(totals, tuple(returns), self._longest, self.out_of_time)

    def _leave(self, player: Any, observation: Any, info: Any, terminal: bool, state: Any) -> None:
        info = self._repeats.pop(player).end(info) if player in self._repeats else info
        self.seats.leave(player, observation, info, terminal, state)

    def _begin(self, result: Any) -> None:
        raise NotImplementedError

    def _move(self, actions: dict[Any, Any]) -> None:
        raise NotImplementedError

    def _show(self, seen: dict[Any, tuple[Any, Any]], state: Any) -> None:
        """From the observation and `info` of each player who is to act."""
        masks = self._masks(list(seen)) if seen and self.mask_holder is not None else {}
        for player, (observation, info) in seen.items():
            if not self.listed and player not in self.seats.playing:
                self._check_spaces(player)
            if masks.get(player) is not None:
                info = {self._mask_key: copy.copy(masks[player])} | (info or {})
            if self._times > 1:
                repeat = self._repeats[player]
                if repeat.goes_on(observation, info):
                    self._repeated[player] = repeat.action
                    continue
                info = repeat.end(info)
            self.seats.show(player, observation, info, state)

    def _masks(self, players: list[Any]) -> dict[Any, Any]:
        """The method may take a player, or give each one's, or give one for all who are to act."""
        masks = getattr(self.mask_holder, MASK_METHOD)
        if callable(masks) and inspect.signature(masks).parameters:
            return {player: masks(player) for player in players}
        masks = masks() if callable(masks) else masks
        if isinstance(masks, dict) and not masks.keys().isdisjoint(self.game.agents):
            return masks
        if (
            isinstance(self.game.action_space(players[0]), gym.spaces.Discrete)
            and np.ndim(masks) == 2
        ):
            order = self.listed if len(masks) == len(self.listed) else self.game.agents
            return dict(zip(order, masks, strict=False))
        return dict.fromkeys(players, masks)

    def _check_flags(self, terminated: dict[Any, Any], truncated: dict[Any, Any]) -> None:
        for name, flags in ("terminated", terminated), ("truncated", truncated):
            for player, value in flags.items():
                if type(value) is not bool and self._strict:
                    flag(value, f"{player}'s {name}")

    def _check_spaces(self, player: Any) -> None:
        if (self.game.observation_space(player), self.game.action_space(player)) != self.spaces[0]:
            raise BadValue(
                f"{player} has other spaces than the first player. List all in possible_agents, "
                "and give each kind its own policy in players.policies"
            )

    def _state(self, over: bool) -> Any:
        """A game that is over may have none. Its last rows then repeat the one before."""
        excused = [Exception] if over else []
        try:
            with contextlib.suppress(*excused):
                self._latest_state = np.array(self.game.state()) if self.has_state else None
        except NotImplementedError:
            raise InputError(
                f"env.critic_keys has {STATE!r}, but the game has no `state()`. Add one."
            ) from None
        return self._latest_state
