"""How much a policy's actions depend on each input: permutation importance (Breiman 2001)."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from r2d2.actor.logged import Replayer
from r2d2.data.episodes import Episode
from r2d2.data.spec import Arrays, EnvSpec, dotted
from r2d2.tools.load import Trained

_MOST_EPISODES = 32
_MOST_STEPS = 200
_MOST_APART = 32  # The numbers of a longer vector are taken together.


class _Input(NamedTuple):
    label: str
    fields: list[str]
    element: Any = ...  # Of a row.


def dependence(trained: Trained, episodes: Sequence[Episode]) -> dict[str, float]:
    """How far the action moves when an input comes from another step, from 0 to 1."""
    graph = trained.graph.first
    spec = graph.env.for_policy()
    rows = [x.within(_MOST_STEPS).rows(spec) for x in episodes[:_MOST_EPISODES]]
    replayer = Replayer(graph, trained.weights, greedy=True)
    names = list(spec.action_fields())
    acted = ~np.concatenate([own["last"] for own in rows])
    usual = replayer.outputs(rows, names)
    order = np.random.default_rng(0).permutation(len(acted))
    found = {}
    for given in _inputs(spec):
        changed = replayer.outputs(_shuffled(rows, given, order), names)
        moves = np.hstack([np.minimum(np.abs(changed[x] - usual[x]), 1) for x in names])
        found[given.label] = float(moves[acted].mean())
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _inputs(spec: EnvSpec) -> Iterator[_Input]:
    wholes: dict[str, list[str]] = {}
    for leaf in spec.observations:
        name = leaf.name("observation")
        if leaf.sequence is not None:
            path = leaf.sequence[:-1] if leaf.graph else leaf.sequence
            wholes.setdefault(dotted(("observation", *path)), []).append(name)
        elif len(leaf.shape) == 1 and 1 < leaf.size <= _MOST_APART and leaf.kind != "text":
            yield from (_Input(f"{name}[{index}]", [name], index) for index in range(leaf.size))
        else:
            wholes[name] = [name]
    yield from (_Input(label, fields) for label, fields in wholes.items())


def _shuffled(rows: list[Arrays], given: _Input, order: np.ndarray) -> list[Arrays]:
    ends = np.cumsum([len(own["first"]) for own in rows])[:-1]
    changed = [dict(own) for own in rows]
    for name in given.fields:
        values = np.concatenate([own[name] for own in rows])
        values[:, given.element] = values[order][:, given.element]
        for own, part in zip(changed, np.split(values, ends), strict=True):
            own[name] = part
    return changed
