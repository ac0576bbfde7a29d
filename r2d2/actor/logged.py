"""Shows a policy logged episodes, and notes what it would have done at each row."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from r2d2.data.codec import continuous_bounds
from r2d2.data.episodes import Episode
from r2d2.data.spec import Arrays, EnvSpec, Field
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Stepper

MOST_ROWS = 300_000  # Later episodes are not read.
_DRAWS = 3  # Of the policy's action, at each row.
_CHUNK_BYTES = 2**26
_WIDEST = 128


class Logged(NamedTuple):
    """Each array has all rows, episode after episode."""

    seen: np.ndarray  # float32[rows, features], of the observation.
    memory: np.ndarray  # The policy's recurrent state before the row.
    taken: np.ndarray  # float32[rows, features], of the logged action.
    chosen: np.ndarray  # float32[rows, draws, features], of the policy's.
    reward: np.ndarray  # It came with the row.
    first: np.ndarray
    last: np.ndarray
    terminal: np.ndarray


class Replayer:
    """Shows a policy the rows of whole episodes. It goes on from each row's own action."""

    def __init__(self, graph: PolicyGraph, weights: np.ndarray, greedy: bool) -> None:
        self._graph = graph
        self._greedy = greedy
        self._runtime = make_runtime(graph)
        self._runtime.set_weights(weights)

    def outputs(self, episodes: Sequence[Arrays], names: Sequence[str], seed: int = 0) -> Arrays:
        """For all rows, episode after episode. `memory` is the recurrent state before each."""
        graph = self._graph
        lengths = np.array([len(rows["first"]) for rows in episodes])
        starts = np.cumsum(lengths) - lengths
        rows = _joined(episodes)
        fields = graph.outputs | {"memory": Field((graph.state_size,), "float32")}
        found = {name: fields[name].zeros(lengths.sum()) for name in names}
        stepper = Stepper(graph, self._runtime, len(episodes), seed, self._greedy)
        stepper.set_context(graph.evaluated(len(episodes)))
        for time in range(lengths.max()):
            places = starts + np.minimum(time, lengths - 1)
            live = time < lengths
            outputs = {"memory": stepper.core_state()}
            outputs |= stepper.follow({name: x[places] for name, x in rows.items()})
            for name, values in found.items():
                values[places[live]] = outputs[name][live]
        return found


def _joined(episodes: Sequence[Arrays]) -> Arrays:
    return {name: np.concatenate([own[name] for own in episodes]) for name in episodes[0]}


def shown_to(
    graph: PolicyGraph, weights: np.ndarray, greedy: bool, episodes: Iterable[Episode]
) -> Logged:
    replayer = Replayer(graph, weights, greedy)
    spec = graph.env.for_policy()
    parts = list[Logged]()
    for chunk in _chunks(episode.rows(spec) for episode in episodes):
        rows = _joined(chunk)
        chosen = []
        for draw in range(1 if greedy else _DRAWS):
            names = [*spec.action_fields(), "memory"]
            outputs = replayer.outputs(chunk, names, len(parts) * _DRAWS + draw)
            chosen.append(_of_actions(spec, outputs))
        memory = outputs["memory"]
        memory[rows["first"]] = 0
        features = _of_observations(spec, rows), _narrowed(memory), _of_actions(spec, rows)
        flags = (rows[name] for name in ("reward", "first", "last", "terminal"))
        parts.append(Logged(*features, np.stack(chosen, 1), *flags))
    return Logged(*map(np.concatenate, zip(*parts, strict=True)))


def _chunks(episodes: Iterable[Arrays]) -> Iterator[list[Arrays]]:
    chunk = list[Arrays]()
    size = 0
    total = 0
    for rows in episodes:
        chunk.append(rows)
        size = size + sum(x.nbytes for x in rows.values())
        total = total + len(rows["first"])
        if total >= MOST_ROWS:
            break
        if size > _CHUNK_BYTES or len(chunk) == 256:
            yield chunk
            chunk = []
            size = 0
    yield from filter(None, [chunk])


def _of_observations(spec: EnvSpec, rows: Arrays) -> np.ndarray:
    parts = list[np.ndarray]()
    for leaf in spec.observations:
        values = rows[leaf.name("observation")].reshape(len(rows["first"]), -1)
        if leaf.kind == "discrete":
            low, high = leaf.bounds()
            parts += map(_flags, (values - low).astype(int).T, (high - low + 1).astype(int))
        else:
            parts.append(_narrowed(values))
    joined = np.hstack(parts, dtype=np.float64)
    return joined if joined.shape[1] <= 4 * _WIDEST else _narrowed(joined)


def _of_actions(spec: EnvSpec, actions: Arrays) -> np.ndarray:
    parts = list(map(_flags, actions["action.discrete"].T, spec.choices)) if spec.choices else []
    if spec.continuous:  # A sample past a bound is clipped when it is sent.
        parts.append(actions["action.continuous"].clip(*continuous_bounds(spec)))
    return np.hstack(parts, dtype=np.float32)


def _flags(index: np.ndarray, size: int) -> np.ndarray:
    return np.eye(size)[index] if size <= _WIDEST else _projection(size)[index] * _WIDEST**-0.5


def _narrowed(values: np.ndarray) -> np.ndarray:
    return values if values.shape[1] <= _WIDEST else values @ _projection(values.shape[1])


def _projection(size: int) -> np.ndarray:
    """A random one keeps distances nearly as they are."""
    return np.random.default_rng(0).standard_normal((size, _WIDEST), np.float32)
