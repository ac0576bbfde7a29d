"""Games with several players. Each player of each game is a stream."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.conventions import refuse_other_masks, success
from r2d2.data.spec import Arrays
from r2d2.envs.game import Score
from r2d2.envs.game_spec import GameSurvey, encode
from r2d2.envs.hosts import Host
from r2d2.envs.info import numbers_in, signal_fields
from r2d2.envs.seats import Turn
from r2d2.envs.simulator import Began, Begin
from r2d2.envs.streams import Outcome, Streams, fatal


class Opponent(Protocol):
    version: int | None  # Its place in the pool.

    def act(self, streams: Sequence[int], turns: Sequence[Turn]) -> Sequence[Any]: ...


class Match(NamedTuple):
    """Who has which seats, for one whole episode."""

    opponent: Opponent
    ours: Collection[int]


class GameStreams(Streams):
    """A row is of one policy's players whose turn it is. An opponent's turns are in no row."""

    def __init__(self, settings: EnvSettings, host: Host, game: GameSurvey) -> None:
        self.players, self._named, self.seats_at_start, specs = game
        super().__init__(settings, host, specs, host.count)
        self._policies = {
            self.players.index(player): name
            for name, spec in specs.items()
            for player in spec.players
        }
        # It is told the game, and whether the one before was void, as a side did not take part.
        self.matchmaker: Callable[[int, bool], Match | None] = lambda game, void: None

    def policy_of(self, stream: int) -> str:
        return self._policies[stream % len(self.players)]

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._outcomes, self._matches, self._void = [], dict[int, Match | None](), set[int]()
        self._unreported: list[Outcome] = []  # Their last rows are still to come.
        self._ready = list(range(self.instances))  # The games that await their next request.
        self._requests: dict[int, Any] = {x: Begin(self.setup, int(seeds[x])) for x in self._ready}
        self._infos: list[dict[int, Any]] = [{} for _ in self._ready]
        self._ours = defaultdict[str, list[tuple[int, Turn]]](list)
        self._theirs = defaultdict[Opponent, list[tuple[int, Turn]]](list)
        return self._next_row()

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        self._take(self._shown, codec.split_actions(self.specs[self.policy], actions))
        return self._next_row()

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        return self._shown[place][1][1:3]

    def _next_row(self) -> Arrays:
        try:
            while not self._ours:
                self._play_a_round()
            self.policy, waiting = self._ours.popitem()
            shown = dict[tuple[int, int], tuple[int, Turn]]()
            for game, turn in waiting:  # A stream's next episode has to wait for the next row.
                if shown.setdefault((game, turn.seat), (game, turn))[1] is not turn:
                    self._ours[self.policy].append((game, turn))
            self._shown = list(shown.values())
            spec, turns = self.specs[self.policy], [turn for _, turn in self._shown]
            infos = [turn.info for turn in turns]
            if spec.choices and not spec.mask and self.settings.seeks_masks:
                self._refuse_masks(infos, spec)
                if self.settings.seeks_more_masks:
                    refuse_other_masks([turns[0].observation])
            row = encode(spec, turns, self.settings.mask_key)
        except codec.BadValue as error:
            raise fatal(self.settings, error, "in a game") from None
        if not self._ours:
            self._outcomes, self._unreported = self._outcomes + self._unreported, []
        self.which = np.array(self._streams(self._shown))
        self.rewards = np.array([turn.reward for turn in turns])
        games = [game for game, _ in self._shown]
        return row | self._task_field(games) | signal_fields(self.signals, infos)

    def _play_a_round(self) -> None:
        for opponent, waiting in self._theirs.items():
            self._take(waiting, opponent.act(self._streams(waiting), [x for _, x in waiting]))
        self._theirs.clear()
        requests = [self._requests.pop(game, Begin(self.setup)) for game in self._ready]
        self._ready, replies = self.host.exchange(self._ready, requests)
        for game, reply in zip(self._ready, replies, strict=True):
            if type(reply) is Began:
                self._matches[game] = self.matchmaker(game, game in self._void)
                self._void.discard(game)
                reply, self._infos[game], self._tasks[game] = reply.observation, {}, reply.task
            self._deal(game, *reply)

    def _deal(self, game: int, turns: Sequence[Turn], score: Score | None) -> None:
        match = self._matches[game]
        for turn in turns:
            if match is None or turn.seat in match.ours:
                self._ours[self._policies[turn.seat]].append((game, turn))
                self._infos[game][turn.seat] = turn.info
            elif not turn.last:
                self._theirs[match.opponent].append((game, turn))
        if score is None:
            self._requests[game] = {}
        elif outcome := self._outcome(game, score, match):
            self._unreported.append(outcome)
        else:
            self._void.add(game)

    def _outcome(self, game: int, score: Score, match: Match | None) -> Outcome | None:
        """Its total is the mean over our players. A match that lacked one of its sides has none."""
        ours = [(seat, x) for seat, x in score.totals if match is None or seat in match.ours]
        theirs = [x for seat, x in score.totals if match and seat not in match.ours]
        if match and not (ours and theirs):
            return None
        own, infos = [numbers_in(self._infos[game].get(x)) for x, _ in ours], defaultdict(list)
        for (seat, total), numbers in zip(ours, own, strict=True):
            named = {f"return.{self.players[seat]}": total} if self._named else {}
            for key, value in (numbers | named).items():
                infos[key].append(value)
        total, flags = _mean([x for _, x in ours]), list(map(success, own))
        outcome = Outcome(
            game,
            total,
            score.steps,
            {key: _mean(values) for key, values in infos.items()},
            self._task(game),
            truncated=score.out_of_time,
            success=_mean([x or 0.0 for x in flags]) if {*flags} - {None} else None,
            returns=score.returns,
            streams=tuple(sorted({game * len(self.players) + seat for seat, _ in ours})),
        )
        if match is None:
            return outcome
        result = (1 + float(np.sign(total - _mean(theirs)))) / 2
        return outcome._replace(result=result, opponent=match.opponent.version)

    def _take(self, waiting: Sequence[tuple[int, Turn]], actions: Sequence[Any]) -> None:
        for (game, turn), action in zip(waiting, actions, strict=True):
            if not turn.last:
                self._requests[game][turn.seat] = action

    def _streams(self, waiting: Sequence[tuple[int, Turn]]) -> list[int]:
        return [game * len(self.players) + turn.seat for game, turn in waiting]


def _mean(values: Sequence[float]) -> float:
    return sum(values) / max(len(values), 1)
