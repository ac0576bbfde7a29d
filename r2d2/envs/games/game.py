"""A PettingZoo environment, parallel or turn-based, as a series of players' turns."""

import contextlib
import copy
import inspect
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.data.codec import BadValue
from r2d2.data.conventions import MASK_METHOD
from r2d2.envs.contract import after_reset, after_step, finite_number, flag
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


class ParallelGame(Game):
    def _begin(self, result: Any) -> None:
        observations, infos = after_reset(result)
        self._round(observations, {}, {}, infos)

    def _move(self, actions: dict[Any, Any]) -> None:
        observations, rewards, terminated, truncated, infos = after_step(self.game.step(actions))
        self._check_flags(terminated, truncated)
        for player, reward in rewards.items():
            self.seats.pay(player, reward)
        self._round(observations, terminated, truncated, infos or {})

    def _round(self, observations: Any, terminated: Any, truncated: Any, infos: Any) -> None:
        seats = self.seats
        late = self.out_of_time
        present = [] if late else self.game.agents
        live = [x for x in present if not (terminated.get(x) or truncated.get(x))]
        live.sort(key=lambda player: seats.seat_of.get(player, math.inf))
        self.over = not live
        seen = {x: (observations.get(x), infos.get(x)) for x in live}
        state = self._state(self.over)
        for player in sorted(seats.playing.keys() - seen.keys(), key=seats.seat_of.__getitem__):
            terminal = bool(terminated.get(player)) or not (truncated.get(player) or late)
            self._leave(player, observations.get(player), infos.get(player), terminal, state)
        self._show(seen, state)


class TurnBasedGame(Game):
    def __init__(self, env: Any, settings: EnvSettings) -> None:
        super().__init__(env, settings)
        self.turn_based = not getattr(env, "metadata", {}).get("is_parallelizable")
        self._in_use: set[str] = set()  # Which of `rewards` and `last()` have ever paid.

    def _begin(self, result: Any) -> None:
        self._next_turn()

    def _move(self, actions: dict[Any, Any]) -> None:
        ((mover, action),) = actions.items()
        before = self._numbers("_cumulative_rewards")
        self.game.step(action)
        for player, reward in self._payments(mover, before).items():
            self.seats.pay(player, reward)
        self._next_turn()

    def _payments(self, mover: Any, before: dict[Any, float]) -> dict[Any, float]:
        """A game may keep only `rewards`, or only the sums that `last()` gives, or both."""
        rewards = self._numbers("rewards")
        after = self._numbers("_cumulative_rewards")
        self._in_use |= {k for k, x in (("rewards", rewards), ("last", after)) if any(x.values())}
        if self._in_use == {"last"}:
            before = before | {mover: 0}  # Its sum starts anew with its move.
            return {player: total - before.get(player, 0) for player, total in after.items()}
        if "last" not in self._in_use:
            return rewards
        for player, total in after.items():
            paid = rewards.get(player, 0)
            owed = before.get(player, 0)
            miss = min(abs(total - paid), abs(total - paid - owed))
            if miss > 1e-4 * (abs(paid) + abs(owed)):
                raise BadValue(
                    f"`rewards` pays {player} {paid:g}, while what `last()` pays it goes from "
                    f"{owed:g} to {total:g}: the two disagree. End `step` with "
                    "`self._accumulate_rewards()`, and clear `rewards` only at the start of the "
                    "next"
                )
        return rewards

    def _numbers(self, name: str) -> dict[Any, float]:
        given = getattr(self.game, name, None) or {}
        return {player: finite_number(x, f"{player}'s reward") for player, x in given.items()}

    def _next_turn(self) -> None:
        """Takes the steps of players who are done. The game may begin again after the last."""
        game = self.game
        seats = self.seats
        for _ in range(len(game.agents) + 1):
            terminated = game.terminations
            truncated = game.truncations
            agents = game.agents
            self._check_flags(terminated, truncated)
            live = [x for x in agents if not (terminated[x] or truncated[x] or self.out_of_time)]
            state = self._state(not live)
            for player in [x for x in seats.playing if x not in live]:
                seen = game.observe(player) if player in agents else None
                terminal = player not in agents or bool(terminated[player])
                self._leave(player, seen, game.infos.get(player), terminal, state)
            for player in live:
                seats.release(player)
            if not agents or self.out_of_time:
                break
            if (player := game.agent_selection) in live:
                return self._show({player: (game.observe(player), game.infos.get(player))}, state)
            excused = [] if live else [Exception]  # Some expect a reset instead.
            with contextlib.suppress(*excused):
                game.step(None)
        if live:
            raise BadValue(f"{player} is done and stays selected. Call _was_dead_step in `step`")
        self.over = True
