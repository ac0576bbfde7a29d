"""A table's rows as steps, and where its episodes end."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from r2d2.config.columns import Columns
from r2d2.data.codec import BadValue
from r2d2.data.tables import roles
from r2d2.data.tables.files import Table, at, open_table

Named = list[tuple[str, np.ndarray]]  # Columns, each `[rows, ...]`.

_FLOAT32_MOST = float(np.finfo(np.float32).max)
_SAME_WITHIN = 1e-4  # The two may have been rounded differently.


class Steps(NamedTuple):
    observations: Named
    next_observations: Named  # Empty if the table has none, as are the masks.
    actions: Named
    masks: Named
    rewards: np.ndarray
    terminals: np.ndarray
    ends: np.ndarray  # The row after each episode's last.
    reading: str  # What each column was taken for.


def read_steps(path: Path, mapped: Columns) -> Steps:
    with open_table(path) as table:
        places = roles.assign(table.names, mapped)
        reading = roles.describe(table.names, places)
        labels = [table.labels(place) for place in places.pop("episode")]
        columns = {role: [_column(table, place) for place in own] for role, own in places.items()}
    rewards = _one_for_each_row(*columns["reward"][0])
    for name, values in (column for own in columns.values() for column in own):
        if len(values) != len(rewards):
            raise BadValue(
                f"{name!r} has {len(values):,} rows, and the reward has {len(rewards):,}. Give "
                "each a row for every step"
            )
    _refuse_totals(columns["observation"] + columns["action"] + columns["reward"])
    terminals = _flags(columns["terminal"], len(rewards))
    flagged = terminals | _flags(columns["truncated"], len(rewards))
    last = flagged | _last_by_label(labels, flagged)
    last[:-1] |= _jumps(columns["observation"], columns["next_observation"])
    return Steps(
        columns["observation"],
        columns["next_observation"],
        columns["action"],
        columns["action_mask"],
        rewards,
        terminals,
        np.flatnonzero(last) + 1,
        reading,
    )


def side_by_side(columns: Named) -> np.ndarray:
    """`[rows, numbers]`"""
    flat = [values.reshape(len(values), -1) for _, values in columns]
    return flat[0] if len(flat) == 1 else np.hstack(flat)


def _column(table: Table, place: int) -> tuple[str, np.ndarray]:
    name = table.names[place]
    values = table.numbers(place)
    if not values.size:
        raise BadValue("it has no rows below its names. Give a row for each step")
    if values.dtype.kind == "f" and (unfit := ~(np.abs(values) <= _FLOAT32_MOST)).any():
        raise BadValue(
            f"{at(np.argwhere(unfit)[0, 0], name)} holds {values[unfit][0]:g}. Give a finite "
            "number that fits in float32, or remove its episode"
        )
    return name, values


def _one_for_each_row(name: str, values: np.ndarray) -> np.ndarray:
    if values.size != len(values):
        raise BadValue(f"{name!r} has several numbers in a row, and needs one")
    return values.ravel()


def _refuse_totals(columns: Named) -> None:
    """A spreadsheet's row of totals would pass for a step."""
    for _, values in columns:
        if not np.allclose(values[-1], values[:-1].sum(0, np.float64), _SAME_WITHIN):
            return
    if any((np.count_nonzero(values[:-1], axis=0) > 1).any() for _, values in columns):
        rows = len(columns[0][1])
        raise BadValue(f"data row {rows} holds the totals of the rows above it. Remove it")


def _flags(columns: Named, rows: int) -> np.ndarray:
    if not columns:
        return np.zeros(rows, bool)
    ((name, values),) = columns
    values = _one_for_each_row(name, values)
    if (others := (values != 0) & (values != 1)).any():
        row = int(others.argmax())
        raise BadValue(f"{at(row, name)} holds {values[row]:g}. Write 0 or 1, or false or true")
    return values.astype(bool)


def _last_by_label(labels: list[np.ndarray], flagged: np.ndarray) -> np.ndarray:
    """An episode's name may come again only after a flag has ended it."""
    last = np.zeros(len(flagged), bool)
    last[-1] = True
    if not labels:
        return last
    for own in labels:
        last[:-1] |= (own[1:] != own[:-1]).reshape(len(own) - 1, -1).any(1)
    unfinished = set()
    start = 0
    for row in np.flatnonzero(last).tolist():
        label = tuple(str(own[row]) for own in labels)
        if label in unfinished:
            raise BadValue(
                f"data row {start + 1} goes back to an earlier episode. Sort the rows by episode, "
                "and then by time. If it is a new episode, give it a new name"
            )
        if not flagged[row]:
            unfinished.add(label)
        start = row + 1
    return last


def _jumps(observations: Named, following: Named) -> np.ndarray | bool:
    """Where a row does not begin as the one before it ended, steps are missing."""
    if not following:
        return False
    begun, ended = side_by_side(observations), side_by_side(following)
    if begun.shape != ended.shape:
        raise BadValue("the next observation has another size than the observation. Map both")
    return ~np.isclose(begun[1:], ended[:-1], _SAME_WITHIN).all(1)
