"""The settings of a game with several players."""

import fnmatch
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from r2d2.config.fields import setting
from r2d2.errors import InputError

SHARED = "shared"  # The one policy's name, where the config gives none.


@dataclass(frozen=True)
class PlayerSettings:
    policies: dict = setting(
        {},
        "Each policy's players, as in `{red: [red_*]}`; if empty, all players share one policy.",
        resume="fixed",
    )
    opponents: str = setting(
        "latest",
        "Self-play against the latest policy, or also a pool of past snapshots.",
        choices=("latest", "pool"),
    )
    pool_share: float = setting(0.5, "Fraction of games against past snapshots.", above=0, most=1)
    pool_every: int = setting(50, "Updates between snapshots added to the pool.", least=1)
    pool_size: int = setting(20, "Policy snapshots that the pool keeps.", least=1, most=1000)


def read_policies(written: dict[Any, Any]) -> dict[str, list[str]]:
    policies = {}
    for name, patterns in written.items():
        if not re.fullmatch(r"[\w-]{1,100}", str(name)):
            raise InputError(f"a policy's name has letters, digits, _ and -, unlike {name!r}")
        patterns = patterns if isinstance(patterns, list | tuple) else [patterns]
        if not patterns or not all(isinstance(x, str | int) for x in patterns):
            raise InputError(f"give {name} its players, as in {{{name}: [player_0, red_*]}}")
        policies[str(name)] = list(map(str, patterns))
    return policies


def assign(players: Sequence[str], policies: dict[str, list[str]]) -> dict[str, tuple[str, ...]]:
    """Each policy's players."""
    found = {
        name: tuple(x for x in players if any(x == p or fnmatch.fnmatchcase(x, p) for p in own))
        for name, own in (policies or {SHARED: ["*"]}).items()
    }
    known = f"The game's players are {', '.join(players)}."
    owners = {player: [name for name in found if player in found[name]] for player in players}
    if unmatched := [player for player in players if not owners[player]]:
        raise InputError(f"players.policies: no pattern matches {', '.join(unmatched)}. {known}")
    for player, names in owners.items():
        if len(names) > 1:
            raise InputError(
                f"players.policies: {player} matches {' and '.join(names)}. Give it one."
            )
    for name, own in found.items():
        if not own:
            raise InputError(f"players.policies: {name} has no player. {known}")
    return found
