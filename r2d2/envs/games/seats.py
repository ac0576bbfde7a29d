"""A game's accounts for one episode: who has which seat, and what each player was paid."""

import copy
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from r2d2.data.codec import BadValue
from r2d2.envs.contract import finite_number


class Turn(NamedTuple):
    """One row of a player's stream. All but the last of an episode ask for an action."""

    seat: int
    observation: Any
    info: dict[Any, Any]
    reward: float  # All that the player was paid since its turn before.
    first: bool
    terminal: bool
    last: bool
    state: Any
    moves: int  # The player's, so far in this game.


class Seats:
    """A seat is a place in `possible_agents`. Without that list, a newcomer takes a free one.

    A player's last row is held back until it returns or the game ends, so that what it is paid
    after leaving is a reward for its last move.
    """

    def __init__(self, listed: Sequence[Any], count: int) -> None:
        self._listed = {player: seat for seat, player in enumerate(listed)}
        self._count = count
        self._pays_late = False  # Then a newcomer leaves held seats alone while it can.
        self.clear()

    def clear(self) -> None:
        self.seat_of: dict[Any, int] = dict(self._listed)
        self.totals = defaultdict[Any, float](float)
        self.moves = Counter[Any]()
        self.playing: dict[Any, Any] = {}  # The latest observation of each who is in an episode.
        self.held: dict[Any, Turn] = {}
        self._owed = defaultdict[Any, float](float)
        self._turns = list[Turn]()

    def pay(self, player: Any, reward: Any) -> None:
        paid = finite_number(reward, f"{player}'s reward")
        if not paid:
            return
        if self._listed:
            self._seat(player)
        self.totals[player] += paid
        self._pays_late |= player in self.moves and player not in self.playing
        if turn := self.held.get(player):
            self.held[player] = turn._replace(reward=turn.reward + paid)
        else:
            self._owed[player] += paid

    def show(self, player: Any, observation: Any, info: Any, state: Any) -> None:
        """The player is to act."""
        if observation is None:
            raise BadValue(f"{player} is to act, and has no observation")
        self.release(player)
        seat = self._seat(player)
        first = player not in self.playing
        reward = self._owed.pop(player, 0.0)
        self.playing[player] = observation
        shown = observation, info or {}
        self._turns.append(
            Turn(seat, *shown, reward, first, False, False, state, self.moves[player])
        )

    def leave(self, player: Any, observation: Any, info: Any, terminal: bool, state: Any) -> None:
        before = self.playing.pop(player)
        reward = self._owed.pop(player, 0.0)
        seen = before if observation is None else observation
        self.held[player] = Turn(
            self.seat_of[player],
            copy.deepcopy(seen),
            dict(info or {}),
            reward,
            False,
            terminal,
            True,
            state,
            self.moves[player],
        )

    def truncate(self, state: Any) -> None:
        """Ends every episode, and takes back the turns that still ask for an action."""
        asking = {turn.seat: turn for turn in self._turns if not turn.last}
        self._turns = [turn for turn in self._turns if turn.last]
        for player in list(self.playing):
            turn = asking.get(self.seat_of[player])
            if turn and turn.first:
                del self.playing[player]
                continue
            self._owed[player] += turn.reward if turn else 0
            self.leave(player, None, turn.info if turn else None, False, state)

    def release(self, player: Any) -> None:
        if player in self.held:
            self._turns.append(self.held.pop(player))

    def turns(self, over: bool) -> list[Turn]:
        """Those since the last call. A seat can have a last row in them, and then a first."""
        if over:
            for player in list(self.held):
                self.release(player)
        turns = self._turns
        self._turns = []
        return turns

    def _seat(self, player: Any) -> int:
        if self._listed and player not in self._listed:
            raise BadValue(f"{player!r} plays, and is not in possible_agents. Add it there")
        if not self._listed and player not in self.playing:
            self.seat_of[player] = self._free_seat()
        return self.seat_of[player]

    def _free_seat(self) -> int:
        free = set(range(self._count)) - {self.seat_of[player] for player in self.playing}
        if not free:
            raise BadValue(f"over {self._count} players are in one game. Raise env.max_players")
        held = {turn.seat: player for player, turn in self.held.items()}  # The oldest first.
        seat = (
            min(free - held.keys(), default=next(iter(held), 0)) if self._pays_late else min(free)
        )
        self.release(held.get(seat))
        return seat
