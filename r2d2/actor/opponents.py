"""Those who take a game's other seats and are not trained, and who sits where."""

import itertools
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from r2d2.data import codec
from r2d2.data.random_actions import RandomActions
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.games.seats import Turn
from r2d2.envs.games.streams import GameStreams, Match
from r2d2.errors import InputError
from r2d2.messages import say
from r2d2.policy.policy_set import PolicySet, averaged
from r2d2.policy.runtime import make_runtime
from r2d2.policy.script import Script
from r2d2.policy.stepper import Steppers
from r2d2.storage import checkpoints
from r2d2.storage.remote import open_checkpoint
from r2d2.user_code.imports import names_code

_MOST_VOID = 1000


class _Opponent:
    version: int | None = None

    def __init__(self, envs: GameStreams) -> None:
        self._read = envs.read
        self._specs = {x: envs.specs[envs.policy_of(x)] for x in range(len(envs.players))}

    def act(self, streams: Sequence[int], turns: Sequence[Turn]) -> Sequence[Any]:
        actions: dict[int, Any] = {}
        specs = {spec.policy: spec for spec in (self._specs[turn.seat] for turn in turns)}
        for spec in specs.values():
            own = {x: t for x, t in zip(streams, turns, strict=True) if self._specs[t.seat] is spec}
            row = self._read(spec, list(own.values()))
            row["reward"] = row["reward"].astype(np.float32)
            chosen = codec.split_actions(spec, self._choose(spec, row, own))
            actions.update(zip(own, chosen, strict=True))
        return [actions[stream] for stream in streams]

    def _choose(self, spec: EnvSpec, row: Arrays, turns: dict[int, Turn]) -> list[np.ndarray]:
        raise NotImplementedError


class Random(_Opponent):
    def __init__(self, envs: GameStreams, seed: int) -> None:
        super().__init__(envs)
        self._policies = {
            name: RandomActions(spec, seed + index)
            for index, (name, spec) in enumerate(envs.specs.items())
        }

    def _choose(self, spec: EnvSpec, row: Arrays, turns: dict[int, Turn]) -> list[np.ndarray]:
        return self._policies[spec.policy].step(row)[0]


class Scripted(_Opponent):
    def __init__(self, envs: GameStreams, path: str) -> None:
        super().__init__(envs)
        self._script = Script(path)

    def _choose(self, spec: EnvSpec, row: Arrays, turns: dict[int, Turn]) -> list[np.ndarray]:
        actions = [
            self._script.act(stream, x.first, x.observation, reward=x.reward, info=x.info)
            for stream, x in turns.items()
        ]
        return self._script.columns(spec, actions, row.get("mask"))


class Frozen(_Opponent):
    """Its weights never change, so a game that it has begun ends with the same."""

    def __init__(
        self,
        envs: GameStreams,
        graph: PolicySet,
        weights: np.ndarray,
        seed: int,
        greedy: bool = False,
    ) -> None:
        super().__init__(envs)
        specs = {x: own.env for own in graph.members.values() for x in own.env.players}
        for seat, player in enumerate(envs.players):
            ours = self._specs[seat].for_policy().outline()
            if player not in specs or specs[player].for_policy().outline() != ours:
                raise InputError(f"The opponent was not trained as {player}, with {ours}.")
        shown = {name: own.env.for_policy() for name, own in graph.members.items()}
        self._specs = {seat: shown[specs[x].policy] for seat, x in enumerate(envs.players)}
        self._steppers = Steppers(graph, make_runtime, envs.count, seed, greedy).load(weights)

    def _choose(self, spec: EnvSpec, row: Arrays, turns: dict[int, Turn]) -> list[np.ndarray]:
        return self._steppers[spec.policy].step(row, np.array(list(turns)))[0]


def named(against: str, envs: GameStreams, seed: int) -> _Opponent:
    """As `eval.against` names it. A run plays as `r2d2 eval` would play it."""
    if against == "random":
        return Random(envs, seed)
    if names_code(against):
        return Scripted(envs, against)
    checkpoint = open_checkpoint(against, say)
    graph = PolicySet.from_files(checkpoint.files)
    stored = checkpoints.stored_settings(checkpoint)
    return Frozen(
        envs, graph, graph.flatten(averaged(checkpoint.arrays)), seed, stored["eval"]["greedy"]
    )


def sides(envs: GameStreams) -> list[Collection[int]]:
    """The seats that we can have in a match: one policy's, or one of a shared policy's."""
    if len(envs.players) < 2:
        raise InputError(f"{envs.settings.id} has one player, and so no seat for an opponent.")
    if len(envs.specs) == 1:
        return [{seat} for seat in range(max(2, envs.survey.size))]
    return [set(map(envs.players.index, spec.players)) for spec in envs.specs.values()]


class InTurn:
    """Every game is against one opponent, and we take each side equally often."""

    def __init__(self, envs: GameStreams, opponent: _Opponent) -> None:
        self._opponent = opponent
        self._sides = sides(envs)
        self._games = envs.instances
        self._numbers = dict[int, int]()
        self._void = Counter[int]()

    def __call__(self, game: int, void: bool) -> Match:
        self._void[game] = void * (self._void[game] + 1)
        if self._void[game] > _MOST_VOID + len(self._sides):
            raise InputError(
                f"{_MOST_VOID:,} games in a row lacked our side or the opponent's, so there is "
                "nothing to score. Set eval.against=self."
            )
        before = self._numbers.get(game, game - self._games)
        number = self._numbers[game] = before + (1 if void else self._games)
        return Match(self._opponent, self._sides[number % len(self._sides)])


class FromPool:
    """A share of the games is against the version that the learner has sent last."""

    def __init__(self, envs: GameStreams, graph: PolicySet, share: float, seed: int) -> None:
        self._envs = envs
        self._graph = graph
        self._share = share
        self._random = np.random.default_rng(seed)
        self._sides = itertools.cycle(sides(envs))
        self._opponent: Frozen | None = None

    def adopt(self, version: int, weights: np.ndarray) -> None:
        if self._opponent is None or self._opponent.version != version:
            seed = int(self._random.integers(2**31))
            self._opponent = Frozen(self._envs, self._graph, weights, seed)
            self._opponent.version = version

    def __call__(self, game: int, void: bool) -> Match | None:
        if self._opponent is None or self._random.random() >= self._share:
            return None
        return Match(self._opponent, next(self._sides))
