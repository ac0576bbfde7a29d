"""Converts between an environment's own nested values and flat arrays."""

import contextlib
import functools
from collections.abc import Callable, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

import numpy as np

from r2d2.data.spec import Arrays, EnvSpec, Leaf, Path, dotted


class BadValue(ValueError):
    """A value does not fit its space. The message starts with the field's name."""


def nest(
    items: Sequence[tuple[Path, Any]],
    as_dict: Callable[[Any], Any] = dict,
    as_tuple: Callable[[Any], Any] = tuple,
) -> Any:
    """Builds the nested value that has each item at its path."""
    if items[0][0] == ():
        return items[0][1]
    groups: dict[Any, list[tuple[Path, Any]]] = {}
    for path, value in items:
        groups.setdefault(path[0], []).append((path[1:], value))
    parts = {key: nest(group, as_dict, as_tuple) for key, group in groups.items()}
    return as_tuple(parts.values()) if isinstance(items[0][0][0], int) else as_dict(parts)


def pick(value: Any, leaf: Leaf, root: str, path: Path | None = None) -> Any:
    """The leaf's part of a value or, with `path`, what lies there on the way to it."""
    try:
        for key in leaf.path if path is None else path:
            value = value[key]
    except (KeyError, IndexError, TypeError):
        raise BadValue(f"{leaf.name(root)} is missing. Give every part of its space") from None
    return value


def column(values: Any, leaf: Leaf, root: str) -> np.ndarray:
    """Many values of one leaf as a new array, `[len(values), *leaf.shape]`."""
    name = leaf.name(root)
    if leaf.kind == "text":
        encoded = [str(text).encode() for text in values]
        if max(map(len, encoded)) > leaf.size:
            raise BadValue(
                f"{name} is longer than {leaf.size} bytes. Start a new run with a higher "
                "env.text_bytes"
            )
        return np.array(encoded, f"S{leaf.size}").view(np.uint8).reshape(-1, leaf.size)
    try:
        array = given = np.array(values)
        if given.dtype != leaf.dtype:
            with np.errstate(all="ignore"):
                array = given.astype(leaf.dtype)
    except (ValueError, TypeError, OverflowError, RuntimeError) as error:
        raise BadValue(f"{name} does not fit {leaf.dtype}{list(leaf.shape)} ({error})") from None
    if array is not given and given.dtype.kind in "biuf":
        kept = np.isfinite(array) if array.dtype.kind == "f" else array == given
        if not kept.all() and np.isfinite(lost := given[~kept][0]):
            raise BadValue(
                f"{name} holds {lost:g}, which its declared type {leaf.dtype} cannot hold. Change "
                "the space's dtype, or the values"
            )
        if not kept.all():
            raise BadValue(f"{name} holds NaN or infinity. Give finite numbers")
    if array.shape[1:] != leaf.shape:
        raise BadValue(
            f"{name} has shape {array.shape[1:]}, but its space has {leaf.shape}. Change one"
        )
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        raise BadValue(f"{name} holds NaN or infinity. Give finite numbers")
    if leaf.kind == "discrete":
        flat = array.reshape(len(array), -1)
        if (outside := (flat < leaf.low) | (flat > leaf.high)).any():
            raise BadValue(
                f"{name} is outside its space: it holds {flat[outside][0]}. Widen the space"
            )
    return array


def _of_graph(observation: Any, leaf: Leaf) -> Any:
    assert leaf.sequence is not None
    graph = pick(observation, leaf, "observation", leaf.sequence[:-1])
    if not hasattr(graph, leaf.graph):
        where = dotted(("observation", *leaf.sequence[:-1]))
        raise BadValue(f"{where} is a {type(graph).__name__}. Give a gymnasium GraphInstance")
    return getattr(graph, leaf.graph)


def check_links(spec: EnvSpec, arrays: Arrays) -> None:
    for leaf in (leaf for leaf in spec.observations if leaf.graph == "edge_links"):
        graph = dotted(("observation", *leaf.path[:-2]))
        links = arrays[leaf.name("observation")]
        nodes = arrays[f"{graph}.nodes.present"].sum(1)[:, None, None]
        stray = ((links < 0) | (links >= nodes)) & (arrays[f"{graph}.edges.present"] > 0)[..., None]
        if stray.any():
            raise BadValue(
                f"{graph} has an edge to node {links[stray][0]}, which is not there. Number the "
                "nodes from 0, in their present order"
            )


def _items(observation: Any, leaf: Leaf) -> Any:
    """A leaf's value in each item of its Sequence."""
    assert leaf.sequence is not None
    items = (
        _of_graph(observation, leaf)
        if leaf.graph
        else pick(observation, leaf, "observation", leaf.sequence)
    )
    inner = leaf.path[len(leaf.sequence) + leaf.is_edge :]
    if items is None and leaf.is_edge:
        return []
    try:
        if leaf.stacked or not inner:
            items = pick(items, leaf, "observation", inner)
            return items if isinstance(items, np.ndarray) and items.ndim else list(items)
        return [pick(item, leaf, "observation", inner) for item in items]
    except TypeError:
        raise BadValue(f"{leaf.name('observation')} is {items!r}, not a sequence") from None


def padded(
    sequences: Sequence[Any], leaf: Leaf, root: str = "observation"
) -> tuple[np.ndarray, np.ndarray]:
    """Each one's items as `[len(sequences), *leaf.shape]`, and the flags of those present."""
    counts, room = np.array([len(items) for items in sequences]), leaf.shape[0]
    if counts.max() > room:
        limit = "env.max_edges" if leaf.is_edge else "env.max_items"
        raise BadValue(
            f"{dotted((root, *(leaf.sequence or ())))} has {counts.max()} items, and {limit} "
            f"is {room}. Start a new run with a higher one. With env.picks, each item needs an "
            "action"
        )
    present, array = (
        np.arange(room) < counts[:, None],
        np.zeros((len(counts), *leaf.shape), leaf.dtype),
    )
    if leaf.kind == "discrete":  # Padding stays inside the space.
        array[:] = leaf.bounds()[0].reshape(leaf.shape)
    if counts.any():
        array[present] = column(_end_to_end(sequences), leaf.item, root)
    return array, present.astype(np.float32)


def _end_to_end(sequences: Sequence[Any]) -> Any:
    filled = [items for items in sequences if len(items)]
    if all(isinstance(x, np.ndarray) and x.shape[1:] == np.shape(filled[0])[1:] for x in filled):
        return np.concatenate(filled)
    return list(chain.from_iterable(filled))


def texts(array: np.ndarray) -> list[str]:
    return [row.tobytes().rstrip(b"\0").decode() for row in array]


def _columns(observations: Sequence[Any], leaves: dict[str, Leaf]) -> Arrays:
    """Like siblings are converted and checked as one column, and one by one to name a fault."""
    root, first = "observation", next(iter(leaves.values()))
    if len(leaves) > 1:
        own = itemgetter(*[leaf.path[-1] for leaf in leaves.values()])
        with contextlib.suppress(BadValue, KeyError, IndexError, TypeError):
            rows = [own(pick(x, first, root, first.path[:-1])) for x in observations]
            whole = column(list(chain.from_iterable(zip(*rows, strict=True))), first, root)
            return dict(
                zip(leaves, whole.reshape(len(leaves), len(rows), *first.shape), strict=True)
            )
    return {
        name: column([pick(x, leaf, root) for x in observations], leaf, root)
        if leaf.path
        else column(observations, leaf, root)
        for name, leaf in leaves.items()
    }


def encode_observations(spec: EnvSpec, observations: Sequence[Any]) -> Arrays:
    """Stacks single observations."""
    arrays: Arrays = {}
    for leaves in spec.alike:
        arrays |= _columns(observations, leaves)
    for leaf in spec.observations:
        if leaf.sequence is not None and leaf.kind != "present":
            name = leaf.name("observation")
            arrays[name], flags = padded([_items(x, leaf) for x in observations], leaf)
            name = dotted(("observation", *leaf.sequence, "present"))
            if not np.array_equal(arrays.setdefault(name, flags), flags):
                raise BadValue(f"{leaf.name('observation')} has not as many items as its siblings")
    check_links(spec, arrays)
    return arrays


def real_options(spec: EnvSpec) -> np.ndarray:
    """`bool[choices, options]`: false where a choice is only padded."""
    if not spec.padded:
        return np.ones(spec.options, bool)
    return np.arange(spec.options[1]) < np.array(spec.choices, int)[:, None]


def by_choice(spec: EnvSpec, values: np.ndarray) -> list[np.ndarray]:
    """Each choice's `[rows, its options]`, from `[rows, *spec.options]`."""
    return np.split(values[:, real_options(spec)], np.cumsum(spec.choices)[:-1], 1)


def has_bounds(leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
    """For each element, whether it has a lower and an upper one. A type's own limit is none."""
    far = 1e30 if np.dtype(leaf.dtype).kind == "f" else 2**31 - 1
    low, high = leaf.bounds()
    return np.abs(low) < far, np.abs(high) < far


@functools.lru_cache(256)
def centre_and_radius(leaf: Leaf) -> tuple[np.ndarray, np.ndarray]:
    """The map from a Box's own units to ours, in which its bounds are at -1 and 1.

    An element that lacks a bound keeps its units. Its centre is as near to 0 as it can be while
    it stays one unit inside the other bound.
    """
    (low, high), (has_low, has_high) = leaf.bounds(), has_bounds(leaf)
    bounded = has_low & has_high & (high > low)
    inside = np.where(high > low, np.clip(0, low + 1, high - 1), low) if leaf.anchored else 0
    low, high = np.where(bounded, low, inside - 1.0), np.where(bounded, high, inside + 1.0)
    return (high + low) / 2, (high - low) / 2


def encode_actions(spec: EnvSpec, columns: Sequence[np.ndarray]) -> Arrays:
    """The pipeline's form of actions, from one column for each leaf."""
    parts: dict[str, list[np.ndarray]] = {name: [] for name in spec.action_fields()}
    for leaf, values in zip(spec.actions, columns, strict=True):
        flat = values.reshape(len(values), -1)
        if leaf.kind == "discrete":
            parts["action.discrete"].append(flat - leaf.bounds()[0])
        else:
            centre, radius = centre_and_radius(leaf)
            parts["action.continuous"].append((flat - centre) / radius)
    fields = spec.action_fields()
    return {name: np.hstack(parts[name]).astype(fields[name].dtype) for name in parts}


def split_actions(spec: EnvSpec, columns: Sequence[np.ndarray]) -> Sequence[Any]:
    """One action of the environment's own space for each row of the columns."""
    rows = [
        list(values) if leaf.kind == "discrete" and not leaf.shape else _arrays(values)
        for leaf, values in zip(spec.actions, columns, strict=True)
    ]
    if spec.actions[0].path == ():
        return rows[0]
    paths = [leaf.path for leaf in spec.actions]
    return [nest(list(zip(paths, row, strict=True))) for row in zip(*rows, strict=True)]


def _arrays(values: np.ndarray) -> list[np.ndarray]:
    values = values.copy()  # An environment may change its action in place.
    return [values[index, ...] for index in range(len(values))]


def continuous_bounds(env: EnvSpec) -> np.ndarray:
    """`float32[2, continuous]`: the low and high of `action.continuous`."""
    boxes = [leaf for leaf in env.actions if leaf.kind == "box"]
    return np.hstack([_unit_bounds(leaf) for leaf in boxes]).astype(np.float32)


def _unit_bounds(leaf: Leaf) -> np.ndarray:
    centre, radius = centre_and_radius(leaf)
    return np.where(
        has_bounds(leaf), (np.stack(leaf.bounds()) - centre) / radius, [[-1e30], [1e30]]
    )
