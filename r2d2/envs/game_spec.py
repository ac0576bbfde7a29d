"""What each policy of a game sees and does, and whether its players are rivals."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.players import assign
from r2d2.data import codec
from r2d2.data.random_actions import RandomActions
from r2d2.data.spaces import describe
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.game import STATE
from r2d2.envs.rivalry import Rivalry
from r2d2.envs.seats import Turn
from r2d2.envs.simulator import CRASHES, Begin, EpisodeSetup, Simulator
from r2d2.envs.streams import fatal, with_masks
from r2d2.envs.watchdog import pulse
from r2d2.system.errors import InputError

_TRIAL_GAMES, _TRIAL_SECONDS = 30, 1.0


class GameSurvey(NamedTuple):
    players: list[str]  # By seat.
    named: bool  # The game lists them, so a seat always has the same player.
    at_start: int
    specs: dict[str, EnvSpec]  # By policy.


def survey(simulator: Simulator, policies: dict[str, list[str]], trial: bool) -> GameSurvey:
    """Runs where the simulator is."""
    settings = simulator.settings
    try:
        turns = simulator.advance(Begin(EpisodeSetup.first(settings), 0)).observation.turns
        game = simulator.env
        seats = describe_players(game, settings, turns[0].state if turns else None)
        specs = by_policy(game.players, seats, policies)
        masked, rivals = set[int](), trial and game.turn_based
        try:
            if trial and not simulator.is_replacement:
                masked, rivals = _try_out(game, seats, settings.mask_key)
        except CRASHES as error:
            simulator.discard(error)
    except codec.BadValue as error:
        raise fatal(settings, error, "in a game") from None
    for name, spec in specs.items():
        has_masks = any(game.players[seat] in spec.players for seat in masked)
        specs[name] = replace(with_masks(spec) if has_masks else spec, competitive=rivals)
    return GameSurvey(game.players, bool(game.listed), game.at_start, specs)


def describe_players(game: Any, settings: EnvSettings, state: Any = None) -> list[EnvSpec]:
    """By seat. `state` is an example of the game's."""
    private = tuple[Any, ...]()
    if game.has_state:
        settings = replace(settings, critic_keys=[x for x in settings.critic_keys if x != STATE])
    if state is not None:
        space = gym.spaces.Dict({STATE: gym.spaces.Box(-np.inf, np.inf, state.shape, np.float32)})
        plain = replace(settings, critic_keys=[], observation_keys=[])
        (leaf,) = describe(space, game.spaces[0][1], plain).observations
        private = (replace(leaf, critic=True),)
    stack = settings.frame_stack or 1
    specs = [
        describe(seen, done, settings, game.mask_holder is not None, stack)
        for seen, done in game.spaces
    ]
    method = game.mask_holder is not None
    return [replace(x, observations=x.observations + private, mask_method=method) for x in specs]


def by_policy(
    players: Sequence[str], specs: Sequence[EnvSpec], policies: dict[str, list[str]]
) -> dict[str, EnvSpec]:
    found = {}
    for name, own in assign(players, policies).items():
        first, *others = (specs[players.index(player)] for player in own)
        for player, spec in zip(own[1:], others, strict=True):
            if spec.outline() != first.outline():
                raise InputError(
                    f"{own[0]} and {player} share a policy, but their spaces differ: "
                    f"{first.outline()}; and {spec.outline()}. Give each its own, as in "
                    f"players.policies='{json.dumps(_by_spaces(players, specs))}'"
                )
        found[name] = replace(first, policy=name, players=own)
    return found


def _by_spaces(players: Sequence[str], specs: Sequence[EnvSpec]) -> dict[str, list[str]]:
    groups: dict[str, list[str]] = {}
    for player, spec in zip(players, specs, strict=True):
        groups.setdefault(spec.outline(), []).append(player)
    return {f"policy_{index}": own for index, own in enumerate(groups.values())}


def encode(spec: EnvSpec, turns: Sequence[Turn], mask_key: str | None) -> Arrays:
    """A row of each turn."""
    _, observations, infos, rewards, first, terminal, last, states = zip(*turns, strict=True)
    row, shown = {}, spec
    if states[0] is not None and (leaf := spec.observations[-1]).path == (STATE,) and leaf.critic:
        row[leaf.name("observation")] = codec.column(states, leaf, "observation")
        shown = replace(spec, observations=spec.observations[:-1])
    if not np.isfinite(rewards).all():
        raise codec.BadValue("reward is NaN or infinite")
    row |= codec.encode_observations(shown, observations, infos, mask_key)
    flags = {"first": first, "terminal": terminal, "last": last, "valid": [True] * len(turns)}
    row["reward"] = np.array(rewards, np.float32)
    return row | {name: np.array(x) for name, x in flags.items()}


def _try_out(game: Any, specs: Sequence[EnvSpec], mask_key: str | None) -> tuple[set[int], bool]:
    """Plays at random. Gives the seats with masks in `info`, and whether players seem rivals."""
    specs, masked, rivalry, paid = list(map(with_masks, specs)), set[int](), Rivalry(), False
    policies = [RandomActions(spec, seat) for seat, spec in enumerate(specs)]
    (turns, score), deadline, games = game.reset(seed=0)[0], time.monotonic() + _TRIAL_SECONDS, 0
    while games < _TRIAL_GAMES:
        actions = {}
        for turn in (turn for turn in turns if not turn.last):
            masked |= {turn.seat} if mask_key in turn.info else set()
            spec = specs[turn.seat]
            columns, _ = policies[turn.seat].step(encode(spec, [turn], mask_key))
            (actions[turn.seat],) = codec.split_actions(spec, columns)
        if time.monotonic() > deadline:
            break
        if score:
            rivalry.add(score.returns)
            games, paid = games + 1, paid or any(score.returns)
        with pulse.during("reset" if score else "step"):
            turns, score = game.reset()[0] if score else game.step(actions)
    # Where nothing was paid, taking turns suggests a contest. The run revises this guess.
    return masked, len(specs) > 1 and bool(rivalry.verdict(9) if paid else game.turn_based)
