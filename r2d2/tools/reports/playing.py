"""Plays the episodes that a report draws on."""

import contextlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from r2d2 import seeds
from r2d2.actor.evaluation import Evaluator, Wanted, play
from r2d2.actor.logged import Replayer
from r2d2.data.episodes import Episode
from r2d2.data.random_actions import RandomActions
from r2d2.data.spec import Arrays
from r2d2.errors import InputError, RunError
from r2d2.messages import say
from r2d2.monitor.findings import Played
from r2d2.policy.graph import INSPECTED
from r2d2.tools.evaluate import open_evaluator
from r2d2.tools.load import Trained

_LONGER = 10  # Times env.time_limit, for episodes without it.
_MOST_FRAMES = 200
_FRAME_SIDE = 400


class Shown(NamedTuple):
    episode: Episode
    estimates: Arrays  # For each of its rows.
    frames: dict[int, np.ndarray]  # By row. Empty if the simulator draws none.


def play_for_findings(trained: Trained, episodes: int, seed: int) -> Played:
    config = trained.config
    limit = config.env.time_limit
    own, random = _both(trained, episodes, seed)
    unlimited: list[Episode] = []
    if limit and not any(episode.terminated for episode in own + random):
        longer = replace(config, env=replace(config.env, time_limit=_LONGER * limit))
        for part in _both(trained._replace(config=longer), episodes, seed):
            unlimited += part
    values = [x["value"] for x in _estimates(trained, own) if "value" in x]
    return Played(own, values, random, unlimited, limit, trained.discount)


def play_to_show(trained: Trained, played: Played, seed: int) -> Shown:
    frames: dict[int, np.ndarray] = {}
    try:
        with contextlib.closing(open_evaluator(trained.config, 1, seed, render=True)) as evaluator:
            evaluator.start(trained.graph)
            film = _Film(evaluator, frames)
            policy = evaluator.policy(trained.weights, seed, trained.rivals)
            _, (episode, *_) = next(play(evaluator.envs, policy, Wanted(1, seed, True), film.add))
    except (InputError, RunError) as error:  # It has just played, so it cannot draw.
        say(f"The report has no frames. {error}")
        episode, frames = played.trained[0], {}
    return Shown(episode, _estimates(trained, [episode])[0], frames)


class _Film:
    """Keeps a bounded number of frames, evenly spaced however long the episode is."""

    def __init__(self, evaluator: Evaluator, frames: dict[int, np.ndarray]) -> None:
        self._envs = evaluator.envs
        self._frames = frames
        self._row = 0
        self._every = 1

    def add(self) -> None:
        if self._row % self._every == 0:
            frame = self._envs.render()
            skip = -(-max(frame.shape[:2]) // (2 * _FRAME_SIDE))
            self._frames[self._row] = frame[::skip, ::skip].copy()
        if len(self._frames) > _MOST_FRAMES:
            self._every *= 2
            for row in [row for row in self._frames if row % self._every]:
                del self._frames[row]
        self._row += 1


def _both(trained: Trained, episodes: int, seed: int) -> tuple[list[Episode], list[Episode]]:
    """The policy's episodes, and those of random play."""
    with contextlib.closing(open_evaluator(trained.config, episodes, seed)) as evaluator:
        evaluator.start(trained.graph)
        envs = evaluator.envs

        def recorded(policy: Any) -> list[Episode]:
            wanted = Wanted(episodes, seeds.derive(seed, "report"), record=True)
            return [episode for _, own in play(envs, policy, wanted) for episode in own]

        own = recorded(evaluator.policy(trained.weights, seed, trained.rivals))
        return own, recorded({envs.spec.policy: RandomActions(envs.spec, seed)})


def _estimates(trained: Trained, episodes: list[Episode]) -> list[Arrays]:
    graph = trained.graph.first
    replayer = Replayer(graph, trained.weights, greedy=True)
    rows = [episode.rows(graph.env.for_policy()) for episode in episodes]
    outputs = replayer.outputs(rows, [name for name in INSPECTED if name in graph.outputs])
    ends = np.cumsum([len(own["first"]) for own in rows])
    starts = [0, *ends[:-1]]
    return [{k: x[a:b] for k, x in outputs.items()} for a, b in zip(starts, ends, strict=True)]
