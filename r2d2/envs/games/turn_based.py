"""A PettingZoo game in which players move one after another."""

import contextlib
from typing import Any

from r2d2.config.environment import EnvSettings
from r2d2.data.codec import BadValue
from r2d2.envs.contract import finite_number
from r2d2.envs.games.game import Game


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
