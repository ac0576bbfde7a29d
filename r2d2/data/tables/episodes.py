"""Fits a table's columns to spaces, and cuts its rows into episodes."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from r2d2.config.environment import EnvSettings
from r2d2.data.codec import BadValue
from r2d2.data.spaces import describe
from r2d2.data.spec import Arrays, EnvSpec, Leaf, dotted
from r2d2.data.tables.roles import listed, plain
from r2d2.data.tables.steps import Named, Steps, side_by_side


def spec_from(tables: Sequence[Steps], settings: EnvSettings) -> EnvSpec:
    """For a run that has no simulator to ask. Actions keep to the range that was logged."""
    first = tables[0]
    seen = first.observations[0][1]
    if len(first.observations) > 1 or seen.ndim == 1:
        seen = side_by_side([(name, values[:1]) for name, values in first.observations])
    observation: spaces.Box[Any]
    if seen.dtype == np.uint8:
        observation = spaces.Box(0, 255, seen.shape[1:], np.uint8)
    else:
        observation = spaces.Box(-np.inf, np.inf, seen.shape[1:], np.float32)
    taken = [side_by_side(table.actions) for table in tables]
    if len({x.shape[1] for x in taken}) > 1:
        raise BadValue("the tables' actions differ in size. Give logs of one problem")
    action = _action_space(np.concatenate(taken, dtype=np.float64), settings.max_choices)
    return describe(observation, action, settings, bool(first.masks), settings.frame_stack or 1)


def episodes_of(steps: Steps, spec: EnvSpec) -> Iterator[tuple[range, dict[str, Any]]]:
    """Each episode's rows, and its fields as an .npz file would have them.

    Without next observations, nothing shows where the last step of an unfinished episode led.
    That row then gives only the final observation.
    """
    seen = _by_leaf(steps.observations, spec.observations, "observations")
    after = seen
    if steps.next_observations:
        names = [name for name, _ in steps.observations]
        renamed = list(zip(names, (x for _, x in steps.next_observations), strict=False))
        after = _by_leaf(renamed, spec.observations, "observations")
    if steps.masks:
        masks = side_by_side(steps.masks)
        seen = seen | {"action_mask": masks}
        after = after | {"action_mask": masks}
    taken = _by_leaf(steps.actions, spec.actions, "actions")
    taken |= {"rewards": steps.rewards, "terminations": steps.terminals}
    start = 0
    for end in steps.ends.tolist():
        whole = bool(steps.next_observations) or steps.terminals[end - 1]
        own = slice(start, end if whole else end - 1)
        if own.stop > start:
            fields = {k: np.concatenate([x[own], after[k][end - 1 : end]]) for k, x in seen.items()}
            yield range(start, end), fields | {name: x[own] for name, x in taken.items()}
        start = end


def _action_space(taken: np.ndarray, max_choices: int) -> spaces.Space:
    """A column of a few whole numbers is a choice among them."""
    low, high = taken.min(0), taken.max(0)
    counts = high - low + 1
    chosen = (taken == taken.round()).all(0) & (counts <= max_choices)
    if not chosen.any():
        return spaces.Box(low.astype(np.float32), high.astype(np.float32))
    if len(chosen) == 1:
        return spaces.Discrete(int(counts[0]), start=int(low[0]))
    if chosen.all():
        return spaces.MultiDiscrete(counts.astype(np.int64), start=low.astype(np.int64))
    return spaces.Tuple(_action_space(column[:, None], max_choices) for column in taken.T)


def _by_leaf(columns: Named, leaves: Sequence[Leaf], root: str) -> Arrays:
    """A Dict's parts are found by name. Any other space takes the columns in their order."""
    if any(leaf.sequence is not None or leaf.kind == "text" for leaf in leaves):
        raise BadValue("a table cannot hold a Sequence or text. Use .npz episodes")
    if any(isinstance(key, str) for leaf in leaves for key in leaf.path):
        found: Arrays = {}
        for leaf in leaves:
            found |= _in_order(_named_after(leaf, columns, root), [leaf], root)
        return found
    return _in_order(columns, leaves, root)


def _named_after(leaf: Leaf, columns: Named, root: str) -> Named:
    key = plain(dotted(leaf.path))
    exact = re.compile(rf"((obs|observations?|actions?)[./])?{re.escape(key)}")
    numbered = re.compile(rf"{exact.pattern}[ _.\[]\d+\]?")
    for pattern in exact, numbered:
        if own := [column for column in columns if pattern.fullmatch(plain(column[0]))]:
            return own
    raise BadValue(
        f"no column is {leaf.name(root)}. Name it {key}, or {key}_0, {key}_1 and so on for a vector"
    )


def _in_order(columns: Named, leaves: Sequence[Leaf], root: str) -> Arrays:
    numbers = side_by_side(columns)
    ends = np.cumsum([leaf.size for leaf in leaves])
    if numbers.shape[1] != ends[-1]:
        role = root.removesuffix("s")
        raise BadValue(
            f"the {role} is read from {listed([name for name, _ in columns])}, which hold "
            f"{numbers.shape[1]} numbers, and its space has {ends[-1]}. List its columns, in the "
            f"space's order, in demos.columns.{role}"
        )
    shaped = columns[0][1].shape[1:]
    if len(columns) == len(leaves) == 1 and len(shaped) > 1:  # A transposed one must be refused.
        return {leaves[0].name(root): columns[0][1]}
    parts = np.split(numbers, ends[:-1], 1)
    return {x.name(root): part.reshape(-1, *x.shape) for x, part in zip(leaves, parts, strict=True)}
