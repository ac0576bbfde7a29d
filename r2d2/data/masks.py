"""Action masks: from the forms that simulators and datasets give them in, to arrays."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.data.codec import BadValue, real_options
from r2d2.data.spec import EnvSpec


def encode(spec: EnvSpec, masks: Sequence[Any]) -> np.ndarray:
    """`bool[len(masks), choices, options]`. None stands for a mask that allows everything."""
    given = [place for place, mask in enumerate(masks) if mask is not None]
    flags = np.ones((len(masks), sum(spec.choices)), bool)
    flags[given] = allowed(as_rows(spec, [masks[place] for place in given]))
    return padded(spec, flags)


def as_rows(spec: EnvSpec, masks: Sequence[Any]) -> np.ndarray:
    """The numbers of each mask, one for each option of all choices in order."""
    options = sum(spec.choices)
    if not len(masks):
        return np.zeros((0, options), bool)
    with contextlib.suppress(ValueError, TypeError):
        rows = np.asarray(masks)
        if rows.dtype.kind in "biuf" and rows.size == len(masks) * options:
            return _no_lists(rows.reshape(len(masks), options))
    flat = [_flat(mask) for mask in masks]
    for own in flat:
        if len(own) != options:
            raise BadValue(
                f"the mask has {len(own)} flags for {options} options. Give 1 or 0 for each"
            )
    return _no_lists(np.stack(flat))


def allowed(rows: np.ndarray) -> np.ndarray:
    """A mask with a negative number is added to the logits, and so has 0 where it allows."""
    if rows.dtype == bool:
        return rows
    return np.where((rows < 0).any(1, keepdims=True), rows >= 0, rows > 0)


def padded(spec: EnvSpec, flags: np.ndarray) -> np.ndarray:
    found = np.zeros((len(flags), *spec.options), bool)
    found[:, real_options(spec)] = flags
    return found


def _flat(mask: Any) -> np.ndarray:
    if isinstance(mask, dict):
        mask = [mask[key] for key in sorted(mask)]
    if isinstance(mask, list | tuple) and not all(map(np.isscalar, mask)):
        return np.concatenate([np.zeros(0, bool), *(_flat(x) for x in mask if x is not None)])
    values = np.asarray(mask).ravel()
    if values.dtype.kind not in "biuf":
        raise BadValue(f"the mask is {mask!r:.80}. Give a 1 or 0 for each option")
    return values


def _no_lists(rows: np.ndarray) -> np.ndarray:
    options = rows.shape[1]
    if options > 2 and (lists := rows[:, -1] == options - 1).any():
        raise BadValue(
            f"the mask is {rows[lists][0]}. Give a 1 or 0 for each option, not a list of options"
        )
    return rows
