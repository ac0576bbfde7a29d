"""The observations or the `info`s of several streams: in a list, or stacked as a batch has them."""

import itertools
import math
import numbers
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from r2d2.data import codec
from r2d2.data.spec import Arrays, EnvSpec

SKIPPED = ("skipped",)  # The key of the `info`s that action repeat passed over. It is not logged.
_MOST_NUMBERS = 256
_MOST_DEPTH = 4
_ABSENT = object()


class WrongSize(codec.BadValue):
    """A batch has more or fewer values than streams, which is no one stream's fault."""


class Entries(NamedTuple):
    """The values under one name, and the place of each one's stream. A place may repeat."""

    places: Sequence[int]
    values: Sequence[Any]


class Listed(tuple[Any, ...]):
    def one(self, place: int) -> Any:
        return self[place]

    def but(self, apart: Mapping[int, Any]) -> "Listed":
        return Listed(apart.get(place, own) for place, own in enumerate(self))

    def names(self, streams: int | None = None) -> set[Any]:
        """The keys of all, or of the first `streams`."""
        return set().union(*filter(None, filter(dict.__instancecheck__, self[:streams])))

    def columns(self, spec: EnvSpec) -> Arrays:
        return codec.encode_observations(spec, self)

    def entries(self, name: str, skipped: bool = False) -> Entries:
        """With `skipped`, those of the steps that action repeat passed over too."""
        places = []
        values = []
        for place, own in enumerate(self):
            holders = [own, *own.get(SKIPPED, ())] if own and skipped else [own]
            for holder in holders:
                value = _find(holder, name) if holder else _ABSENT
                if value is not _ABSENT:
                    places.append(place)
                    values.append(value)
        return Entries(places, values)


class Stacked:
    """`apart` has, by place, the values that stand in for the batch's own."""

    def __init__(self, tree: Any, size: int, apart: Mapping[int, Any] | None = None) -> None:
        self._tree = tree
        self._size = size
        self._apart = apart or {}

    def one(self, place: int) -> Any:
        return self._apart[place] if place in self._apart else one_of(self._tree, place)

    def but(self, apart: Mapping[int, Any]) -> "Stacked":
        return Stacked(self._tree, self._size, apart)

    def names(self, streams: int | None = None) -> set[Any]:
        return Listed([self._tree, *self._apart.values()]).names(streams)

    def columns(self, spec: EnvSpec) -> Arrays:
        columns = {}
        for leaf in spec.observations:
            name = leaf.name("observation")
            values = self._whole(codec.pick(self._tree, leaf, "observation"), name)
            columns[name] = codec.column(values, leaf, "observation")
        if self._apart:
            for name, values in Listed(self._apart.values()).columns(spec).items():
                columns[name][list(self._apart)] = values
        return columns

    def entries(self, name: str, skipped: bool = False) -> Entries:
        tree = self._tree if isinstance(self._tree, dict) else {}
        if isinstance(tree.get(name), np.ndarray):
            present = np.array(tree.get(f"_{name}", np.ones(self._size)), bool)
            present[list(self._apart)] = False
            own = Entries(present.nonzero()[0].tolist(), self._whole(tree[name], name)[present])
        else:
            own = self._nested_entries(tree, name)
        if not self._apart:
            return own
        apart = Listed(self._apart.values()).entries(name)
        places = list(self._apart)
        return Entries(
            [*own.places, *(places[index] for index in apart.places)], [*own.values, *apart.values]
        )

    def _nested_entries(self, tree: dict[Any, Any], name: str) -> Entries:
        on_the_way = {k: x for k, x in tree.items() if name.startswith(str(k).removeprefix("_"))}
        places = range(self._size) if on_the_way else ()
        own = (None if place in self._apart else one_of(on_the_way, place) for place in places)
        return Listed(own).entries(name)

    def _whole(self, values: Any, name: str) -> Any:
        return one_for_each(values, self._size, name)


Values = Listed | Stacked


def one_for_each(values: Any, size: int, name: str) -> Any:
    count = len(values) if isinstance(values, list | tuple) or np.ndim(values) else 1
    if count != size or np.isscalar(values):
        raise WrongSize(
            f"{name} is for {count} of the batch's {size} environments. Give one for each on every "
            "step, in the same order. For EnvPool, leave out batch_size"
        )
    return values


def one_of(values: Any, place: int) -> Any:
    """A stream's part of a batch. In an `info`, the flags under `_key` say which have `key`."""
    if isinstance(values, tuple):
        return tuple(one_of(own, place) for own in values)
    if not isinstance(values, dict):
        batched = isinstance(values, list) or np.ndim(values)
        return values[place] if batched and place < len(values) else None
    return {
        key: one_of(own, place)
        for key, own in values.items()
        if not str(key).startswith("_") and (f"_{key}" not in values or values[f"_{key}"][place])
    }


def _find(holder: Mapping[Any, Any], name: str) -> Any:
    """Dots in the name join nested keys."""
    if name in holder:
        return holder[name]
    for key, inner in holder.items():
        if str(key) == name:
            return inner
        if isinstance(inner, Mapping) and name.startswith(f"{key}."):
            found = _find(inner, name.removeprefix(f"{key}."))
            if found is not _ABSENT:
                return found
    return _ABSENT


def to_numpy(tensor: Any) -> np.ndarray:
    """PyTorch's do not convert themselves while they are on a GPU or have a gradient."""
    return np.asarray(tensor.detach().cpu() if hasattr(tensor, "detach") else tensor)


def as_number(value: Any) -> float | None:
    """A number, or a list, array or tensor of one. None for anything else."""
    if type(value) is float:
        return value
    if isinstance(value, list | tuple) and len(value) == 1:
        (value,) = value
    if hasattr(value, "__array__") and math.prod(getattr(value, "shape", [0])) == 1:
        value = to_numpy(value).item()
    if not isinstance(value, numbers.Real | Decimal):
        return None
    try:
        return float(value)
    except OverflowError:
        return math.inf


def numbers_in(info: dict[Any, Any] | None) -> dict[str, float]:
    """What can be logged of it. Nested keys are joined by dots."""
    return dict(itertools.islice(_numbers(info, "", 0), _MOST_NUMBERS)) if info else {}


def _numbers(info: Mapping[Any, Any], prefix: str, depth: int) -> Iterator[tuple[str, float]]:
    for key, value in info.items():
        if not (isinstance(key, str | numbers.Integral) and str(key) and str(key).isprintable()):
            continue
        if isinstance(value, Mapping) and depth < _MOST_DEPTH:
            yield from _numbers(value, f"{prefix}{key}.", depth + 1)
        elif (number := as_number(value)) is not None and abs(number) < 1e38:
            yield f"{prefix}{key}", number
