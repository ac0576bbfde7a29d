"""Games with several players. Each player of each game is a stream."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.contract import Steps, breach
from r2d2.envs.games.game import Round, Score
from r2d2.envs.games.seats import Turn
from r2d2.envs.games.survey import STATE
from r2d2.envs.hosts.host import Host
from r2d2.envs.plain import Began, Shown, Survey
from r2d2.envs.streams import Outcome, Streams
from r2d2.envs.values import Listed, numbers_in


class Opponent(Protocol):
    version: int | None  # Its place in the pool.

    def act(self, streams: Sequence[int], turns: Sequence[Turn]) -> Sequence[Any]: ...


class Match(NamedTuple):
    """Who has which seats, for one whole episode."""

    opponent: Opponent
    ours: Collection[int]


class GameStreams(Streams):
    """A row is of one policy's players whose turn it is. An opponent's turns are in no row."""

    def __init__(self, settings: EnvSettings, host: Host, survey: Survey) -> None:
        super().__init__(settings, host, survey, host.count)
        self._policies = {
            self.players.index(player): name
            for name, spec in self.specs.items()
            for player in spec.players
        }
        # It is told the game, and whether the one before was void, as a side did not take part.
        self.matchmaker: Callable[[int, bool], Match | None] = lambda game, void: None

    def policy_of(self, stream: int) -> str:
        return self._policies[stream % len(self.players)]

    def reset(self, seeds: Sequence[int], rebuild: bool = False) -> Arrays:
        self._outcomes = []
        self._matches = dict[int, Match | None]()
        self._void = set[int]()
        self._scores: dict[int, Score] = {}  # Of the games under way.
        self._unreported: list[Outcome] = []  # Their last rows are still to come.
        self._ready = list(range(self.instances))  # The games that await their next request.
        self._requests: dict[int, Any] = {
            x: self._begin(int(seeds[x]), rebuild) for x in self._ready
        }
        self._infos: list[dict[int, Any]] = [{} for _ in self._ready]
        self._ours = defaultdict[str, list[tuple[int, Turn]]](list)
        self._theirs = defaultdict[Opponent, list[tuple[int, Turn]]](list)
        return self._next_row()

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        self._take(self._shown, codec.split_actions(self.specs[self.policy], actions))
        return self._next_row()

    def given(self, place: int) -> Shown:
        turn = self._shown[place][1]
        return turn.observation, turn.info

    def read(self, spec: EnvSpec, turns: Sequence[Turn]) -> Arrays:
        """A row of these turns, by the contract."""

        def when(place: int) -> str:
            turn = turns[place]
            return f"on {self.players[turn.seat]}'s turn after {turn.moves} of its steps"

        own: Any = Turn(*zip(*turns, strict=True))
        leaf = spec.observations[-1]
        row = {}
        if own.state[0] is not None and leaf.path == (STATE,) and leaf.critic:
            try:
                row[leaf.name("observation")] = codec.column(own.state, leaf, "observation")
            except codec.BadValue as error:
                raise breach(self.settings, when(0), error) from None
            spec = replace(spec, observations=spec.observations[:-1])
        observations = Listed(own.observation)
        infos = Listed(own.info)
        steps = Steps(observations, own.reward, own.terminal, own.last, infos, np.array(own.first))
        return row | self.contract.rows(spec, steps, when)

    def _next_row(self) -> Arrays:
        while not self._ours:
            self._play_a_round()
        self.policy, waiting = self._ours.popitem()
        shown = dict[tuple[int, int], tuple[int, Turn]]()
        for game, turn in waiting:  # A stream's next episode has to wait for the next row.
            if shown.setdefault((game, turn.seat), (game, turn))[1] is not turn:
                self._ours[self.policy].append((game, turn))
        self._shown = list(shown.values())
        self.which = np.array(self._streams(self._shown))
        row = self.read(self.specs[self.policy], [turn for _, turn in self._shown])
        row = self._counted(row, [game for game, _ in self._shown])
        if not self._ours:
            self._outcomes += map(self._with_signals, self._unreported)
            self._unreported = []
        return row

    def _play_a_round(self) -> None:
        for opponent, waiting in self._theirs.items():
            self._take(waiting, opponent.act(self._streams(waiting), [x for _, x in waiting]))
        self._theirs.clear()
        requests = [self._requests.pop(game, self._begin()) for game in self._ready]
        self._ready, replies = self.host.exchange(self._ready, requests)
        for game, reply in zip(self._ready, replies, strict=True):
            if type(reply) is Began:
                self._begin_game(game, reply.task)
            self._deal(game, reply.shown[0] if type(reply) is Began else reply)

    def _begin_game(self, game: int, task: int) -> None:
        if game in self._scores:
            crashed = self._outcome(game, self._scores.pop(game), failed=True)
            self._outcomes.append(self._with_signals(crashed))
        self._matches[game] = self.matchmaker(game, game in self._void)
        self._void.discard(game)
        self._infos[game] = {}
        self._tasks[game] = task
        self._clear_signals(slice(game * len(self.players), (game + 1) * len(self.players)))

    def _deal(self, game: int, played: Round) -> None:
        match = self._matches[game]
        for turn in played.turns:
            if match is None or turn.seat in match.ours:
                self._ours[self._policies[turn.seat]].append((game, turn))
                self._infos[game][turn.seat] = turn.info
            elif not turn.last:
                self._theirs[match.opponent].append((game, turn))
        if not played.over:
            self._requests[game] = {}
            self._scores[game] = played.score
            return
        self._scores.pop(game, None)
        self.host.recovered(game)
        if match and len({seat in match.ours for seat, _ in played.score.totals}) < 2:
            self._void.add(game)
        else:
            self._unreported.append(self._outcome(game, played.score))

    def _outcome(self, game: int, score: Score, failed: bool = False) -> Outcome:
        """Its total is the mean over our players. A match that crashed is lost."""
        match = self._matches[game]
        ours = [(seat, x) for seat, x in score.totals if match is None or seat in match.ours]
        theirs = [x for seat, x in score.totals if match and seat not in match.ours]
        infos: list[Any] = [{} if failed else self._infos[game].get(seat) for seat, _ in ours]
        numbers = defaultdict(list)
        for (seat, total), info in zip(ours, infos, strict=True):
            named = {f"return.{self.players[seat]}": total} if self.survey.named else {}
            for key, value in (numbers_in(info) | named).items():
                numbers[key].append(value)
        total = _mean([x for _, x in ours])
        flags = list(map(self._success, infos))
        seats = {seat for seat, _ in ours} or set(self._infos[game])
        outcome = Outcome(
            game,
            total,
            score.steps,
            {key: _mean(values) for key, values in numbers.items()},
            self._task(game),
            truncated=score.out_of_time,
            success=_mean([x or 0.0 for x in flags]) if {*flags} - {None} else None,
            returns=score.returns,
            streams=tuple(game * len(self.players) + seat for seat in sorted(seats)),
            failed=failed,
        )
        if match is None:
            return outcome
        result = 0.0 if failed else (1 + float(np.sign(total - _mean(theirs)))) / 2
        return outcome._replace(result=result, opponent=match.opponent.version)

    def _with_signals(self, outcome: Outcome) -> Outcome:
        if not outcome.streams:
            return outcome
        return outcome._replace(signals=self._signals_of(outcome.streams))

    def _take(self, waiting: Sequence[tuple[int, Turn]], actions: Sequence[Any]) -> None:
        for (game, turn), action in zip(waiting, actions, strict=True):
            if not turn.last:
                self._requests[game][turn.seat] = action

    def _streams(self, waiting: Sequence[tuple[int, Turn]]) -> list[int]:
        return [game * len(self.players) + turn.seat for game, turn in waiting]


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)
