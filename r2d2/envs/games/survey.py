"""What each player of a game sees and does, and so each policy."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.players import assign
from r2d2.data.spaces import describe
from r2d2.data.spec import EnvSpec
from r2d2.envs.games.seats import Turn
from r2d2.envs.goals import has_goals
from r2d2.errors import InputError

STATE = "state"  # In env.critic_keys, it names the game's `state()`.


def describe_players(game: Any, settings: EnvSettings, turns: Sequence[Turn]) -> dict[str, EnvSpec]:
    """`turns` are the first of a game, for an example of its state."""
    private = tuple[Any, ...]()
    if game.has_state:
        settings = replace(settings, critic_keys=[x for x in settings.critic_keys if x != STATE])
    if turns and turns[0].state is not None:
        box = gym.spaces.Box(-np.inf, np.inf, turns[0].state.shape, np.float32)
        plain = replace(settings, critic_keys=[], observation_keys=[])
        (leaf,) = describe(gym.spaces.Dict({STATE: box}), game.spaces[0][1], plain).observations
        private = (replace(leaf, critic=True),)
    specs = {}
    by_method = game.mask_holder is not None
    for player, (seen, done) in zip(game.players, game.spaces, strict=True):
        spec = describe(seen, done, settings, by_method, settings.frame_stack or 1)
        specs[player] = replace(
            spec,
            observations=spec.observations + private,
            mask_method=by_method,
            goals=settings.strict and has_goals(game, seen, settings, spec),
        )
    return specs


def by_policy(specs: dict[str, EnvSpec], policies: dict[str, list[str]]) -> dict[str, EnvSpec]:
    """From the specs by player."""
    found = {}
    for name, own in assign(list(specs), policies).items():
        first = specs[own[0]]
        for player in own[1:]:
            if specs[player].outline() != first.outline():
                raise InputError(
                    f"{own[0]} and {player} share a policy, but their spaces differ: "
                    f"{first.outline()}; and {specs[player].outline()}. Give each its own, as in "
                    f"players.policies='{json.dumps(_by_spaces(specs))}'"
                )
        found[name] = replace(first, policy=name, players=own)
    return found


def _by_spaces(specs: dict[str, EnvSpec]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for player, spec in specs.items():
        groups.setdefault(spec.outline(), []).append(player)
    return {f"policy_{index}": own for index, own in enumerate(groups.values())}
