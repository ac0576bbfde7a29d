"""Games with several players. Each player of each game is a stream."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.conventions import refuse_other_masks, success
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs import game_spec
from r2d2.envs.batch import Outcome, numbers_in
from r2d2.envs.seats import Turn
from r2d2.envs.simulated import SimulatedBatch
from r2d2.envs.simulator import CRASHES, Simulator
from r2d2.envs.watchdog import pulse


class Opponent(Protocol):
    version: int | None  # Its place in the pool.

    def act(self, streams: Sequence[int], turns: Sequence[Turn]) -> Sequence[Any]: ...


class Match(NamedTuple):
    """Who has which seats, for one whole episode."""

    opponent: Opponent
    ours: Collection[int]


class GameBatch(SimulatedBatch):
    """A row is of one policy's players whose turn it is. An opponent's turns are in no row."""

    def __init__(
        self,
        settings: EnvSettings,
        policies: dict[str, list[str]],
        simulators: Sequence[Simulator],
        trial: bool,
    ) -> None:
        turns, _ = simulators[0].reset(0)
        game, self._simulators = simulators[0].env, simulators
        self.players: list[str] = game.players
        super().__init__(settings, len(simulators) * len(self.players))
        self.instances, self.seats_at_start = len(simulators), game.at_start
        seats = game_spec.describe_players(game, settings, turns[0].state if turns else None)
        self._specs = game_spec.by_policy(self.players, seats, policies)
        self.policy_of = {
            self.players.index(player): name
            for name, spec in self._specs.items()
            for player in spec.players
        }
        if trial:
            self._try_out(game, seats)
        self.spec = next(iter(self._specs.values()))
        # It is told the game, and whether the one before was void, as a side did not take part.
        self.matchmaker: Callable[[int, bool], Match | None] = lambda game, void: None

    @property
    def specs(self) -> dict[str, EnvSpec]:
        return self._specs

    def expect(self, specs: Sequence[EnvSpec]) -> None:
        for spec in specs:
            if spec.mask == "info" and spec.policy in self._specs:
                self._specs[spec.policy] = game_spec.with_masks(self._specs[spec.policy])
        self.spec = next(iter(self._specs.values()))

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._outcomes, self._matches, self._void = [], dict[int, Match | None](), set[int]()
        self._actions: list[dict[int, Any]] = [{} for _ in self._simulators]
        self._infos: list[dict[int, Any]] = [{} for _ in self._simulators]
        self._ours = defaultdict[str, list[tuple[int, Turn]]](list)
        self._theirs = defaultdict[Opponent, list[tuple[int, Turn]]](list)
        for game, (own, seed) in enumerate(zip(self._simulators, seeds, strict=False)):
            self._deal(game, own.reset(seed)[0], new=True)
        return self._next_row()

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        self._take(self._shown, codec.split_actions(self._specs[self.policy], actions))
        return self._next_row()

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        return self._shown[place][1][1:3]

    def _try_out(self, game: Any, seats: list[EnvSpec]) -> None:
        masked, rivals = set[int](), game.turn_based
        try:
            masked, rivals = game_spec.try_out(game, seats, self.settings.mask_key)
        except codec.BadValue as error:
            raise self._fatal(error, f"in a game: {error}") from None
        except CRASHES as error:
            self._simulators[0].restart(error)
        for name, spec in self._specs.items():
            has_masks = any(self.policy_of[seat] == name for seat in masked)
            spec = game_spec.with_masks(spec) if has_masks else spec
            self._specs[name] = replace(spec, competitive=rivals)

    def _next_row(self) -> Arrays:
        try:
            while not self._ours:
                for opponent, waiting in self._theirs.items():
                    turns = [turn for _, turn in waiting]
                    self._take(waiting, opponent.act(self._streams(waiting), turns))
                self._theirs.clear()
                with pulse.during("step"):
                    for game in range(self.instances):
                        self._advance(game)
            self.policy, waiting = self._ours.popitem()
            shown = dict[tuple[int, int], tuple[int, Turn]]()
            for game, turn in waiting:  # A stream's next episode has to wait for the next row.
                if shown.setdefault((game, turn.seat), (game, turn))[1] is not turn:
                    self._ours[self.policy].append((game, turn))
            self._shown = list(shown.values())
            spec, turns = self._specs[self.policy], [turn for _, turn in self._shown]
            if spec.choices and not spec.mask and self.settings.seeks_masks:
                self._refuse_masks([turn.info for turn in turns], spec)
                if self.settings.seeks_more_masks:
                    refuse_other_masks([turns[0].observation])
            row = game_spec.encode(spec, turns, self.settings.mask_key)
        except codec.BadValue as error:
            raise self._fatal(error, f"in a game: {error}") from None
        self.which, self.rewards = np.array(self._streams(self._shown)), row["reward"].astype(float)
        return row | self._task_field([game for game, _ in self._shown])

    def _advance(self, game: int) -> None:
        own, actions, self._actions[game] = self._simulators[game], self._actions[game], {}
        new, pulse.beats = own.env.over, pulse.beats + 1
        try:
            own.back_off.worked(1, new)
            turns = own.begin_episode()[0] if new else own.env.step(actions)
        except codec.BadValue:
            raise
        except CRASHES as error:
            turns, new = own.restart(error)[0], True
        self._deal(game, turns, new)

    def _deal(self, game: int, turns: Sequence[Turn], new: bool) -> None:
        if new:
            self._matches[game], self._infos[game] = self.matchmaker(game, game in self._void), {}
            self._void.discard(game)
        match = self._matches[game]
        for turn in turns:
            if match is None or turn.seat in match.ours:
                self._ours[self.policy_of[turn.seat]].append((game, turn))
                self._infos[game][turn.seat] = turn.info
            elif not turn.last:
                self._theirs[match.opponent].append((game, turn))
        if self._simulators[game].env.over:
            if outcome := self._outcome(game, match):
                self._outcomes.append(outcome)
            else:
                self._void.add(game)

    def _outcome(self, game: int, match: Match | None) -> Outcome | None:
        """Its total is the mean over our players. A match that lacked one of its sides has none."""
        env, infos = self._simulators[game].env, defaultdict(list)
        seats, totals = env.seats.seat_of, env.seats.totals
        played = [x for x in seats if env.seats.moves[x] or totals[x]]
        ours = [x for x in played if match is None or seats[x] in match.ours]
        if match and not 0 < len(ours) < len(played):
            return None
        own = [numbers_in(self._infos[game].get(seats[player])) for player in ours]
        for player, numbers in zip(ours, own, strict=True):
            named = {f"return.{player}": totals[player]} if env.listed else {}
            for key, value in (numbers | named).items():
                infos[key].append(value)
        total, flags = _mean([totals[player] for player in ours]), list(map(success, own))
        outcome = Outcome(
            game,
            total,
            env.longest,
            {key: _mean(values) for key, values in infos.items()},
            self._task(game),
            truncated=env.out_of_time,
            success=_mean([x or 0.0 for x in flags]) if {*flags} - {None} else None,
            returns=env.returns,
        )
        if match is None:
            return outcome
        lead = total - _mean([totals[player] for player in played if player not in ours])
        return outcome._replace(
            result=(1 + float(np.sign(lead))) / 2, opponent=match.opponent.version
        )

    def _take(self, waiting: Sequence[tuple[int, Turn]], actions: Sequence[Any]) -> None:
        for (game, turn), action in zip(waiting, actions, strict=True):
            if not turn.last:
                self._actions[game][turn.seat] = action

    def _streams(self, waiting: Sequence[tuple[int, Turn]]) -> list[int]:
        return [game * len(self.players) + turn.seat for game, turn in waiting]


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)
