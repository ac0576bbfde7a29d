"""Reads the numbers in a simulator's `info`."""

import itertools
import numbers
from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np

from r2d2.data.spec import Arrays

SKIPPED = ("skipped",)  # The key of the `info`s that action repeat passed over. It is not logged.
_MOST_NUMBERS, _MOST_DEPTH = 256, 4


def numbers_in(info: dict[Any, Any] | None) -> dict[str, float]:
    """What can be logged of it. Nested keys are joined by dots."""
    return dict(itertools.islice(_numbers(info, "", 0), _MOST_NUMBERS)) if info else {}


def signal_fields(names: Sequence[str], infos: Sequence[Any]) -> Arrays:
    """Each signal is summed over a repeated action's steps, and is 0 where `info` lacks it."""
    sums = np.zeros((len(names), len(infos)), np.float32)
    for place, info in enumerate(infos if names else []):
        for own in [info, *info.get(SKIPPED, ())] if info else []:
            found = dict(_numbers(own or {}, "", 0))
            sums[:, place] += [found.get(name, 0.0) for name in names]
    return {f"signals.{name}": column for name, column in zip(names, sums, strict=True)}


def _numbers(info: dict[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if not (isinstance(key, str | numbers.Integral) and str(key) and str(key).isprintable()):
            continue
        if isinstance(value, np.ndarray | np.generic) and value.size == 1:
            value = value.item()
        if isinstance(value, dict) and depth < _MOST_DEPTH:
            yield from _numbers(value, f"{prefix}{key}.", depth + 1)
        elif isinstance(value, numbers.Real) and -1e38 < cast(float, value) < 1e38:
            yield f"{prefix}{key}", float(value)
