"""A PettingZoo game in which all players move at once."""

import math
from typing import Any

from r2d2.envs.contract import after_reset, after_step
from r2d2.envs.games.game import Game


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
