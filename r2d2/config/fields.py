"""Declares a setting, and turns what a user wrote into a value of its type."""

import copy
import dataclasses
import functools
import math
import operator
import types
import typing
from decimal import Decimal, InvalidOperation
from typing import Any

from r2d2.config.schedule import SHAPES, Schedule, ends
from r2d2.errors import InputError, nearest

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_BOUNDS = {
    "least": ("at least", operator.ge),
    "most": ("at most", operator.le),
    "above": ("above", operator.gt),
}


def setting(default: Any, help: str, **rules: Any) -> Any:
    """A dataclass field with one line of help.

    What it accepts: `least`, `most` and `above` bound a number. `choices` lists valid names, and
    `imports` also allows `module:name` or `file.py:name`. `path` marks a file or folder. A `staged`
    one takes a list too, with a value for each stage of learner.widen_at.

    What it means to a run that exists already:
    - `resume` is "fixed" if a resume cannot change it, "replay" if saved replay fixes it,
      "nonzero" if it cannot go to or from 0, and "unrelated" if it does not affect learning.
    - `inherit` is "always" if `init.from` takes it along with the weights, and "same_env" if it
      does so for the same env.id.
    - `scored` says that scores under different values cannot be compared.
    - `problem` says that experience under different values is of different problems.
    - `traced` says that the trained policy has it built in, so that `r2d2 eval` cannot change it.

    `private` keeps its text out of TensorBoard and trackers. Only stored configs may set one that
    is `internal`. A section's `rules` hold for all of its settings.
    """
    metadata = {"help": help, **rules}
    if isinstance(default, dict | list):
        return dataclasses.field(default_factory=lambda: copy.deepcopy(default), metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


class Setting(typing.NamedTuple):
    attribute: str
    kinds: tuple[Any, ...]
    default: Any
    rules: typing.Mapping[str, Any]

    def parse(self, value: Any) -> Any:
        if value is None:
            return self._null()
        value = self._chosen(self._typed(value))
        numbers = value if isinstance(value, list) else ends(value)
        for rule, (words, holds) in _BOUNDS.items():
            if rule in self.rules and not all(holds(x, self.rules[rule]) for x in numbers):
                raise InputError(f"must be {words} {self.rules[rule]}, not {value}")
        return value

    def _null(self) -> Any:
        if types.NoneType in self.kinds:
            return None
        kind = typing.get_origin(self.kinds[0]) or self.kinds[0]
        if kind in (dict, list):
            return kind()
        raise InputError("cannot be null; leave it out to get the default")

    def _typed(self, value: Any) -> Any:
        if isinstance(value, dict) and Schedule in self.kinds:
            return schedule(value)
        if isinstance(value, dict) and "start" in value and self.kinds[0] in (int, float):
            raise InputError("is fixed when the run is built, so it cannot follow a schedule")
        if isinstance(value, list | tuple) and value and self.rules.get("staged"):
            return _convert(value, list[int])
        if isinstance(value, list | tuple) and list[str] in self.kinds:
            return _convert(value, list[str])
        return _convert(value, self.kinds[0])

    def _chosen(self, value: Any) -> Any:
        valid = self.rules.get("choices")
        if valid is None or (self.rules.get("imports") and ":" in value):
            return value
        if isinstance(value, list):
            return list(dict.fromkeys(choice(item, valid) for item in value))
        return choice(value, valid)


@functools.cache
def settings_of(section: type) -> dict[str, Setting]:
    """The settings of a dataclass, by the key that users write."""
    hints = typing.get_type_hints(section)
    defaults = section()
    found = {}
    for field in (field for field in dataclasses.fields(section) if field.compare):
        hint = hints[field.name]
        rules = getattr(section, "rules", {}) | dict(field.metadata)
        union = typing.get_origin(hint) in (types.UnionType, typing.Union)
        kinds = typing.get_args(hint) if union else (hint,)
        default = getattr(defaults, field.name)
        found[field.name.rstrip("_")] = Setting(field.name, kinds, default, rules)
    return found


def choice(value: str, valid: typing.Collection[str]) -> str:
    if value.lower() not in valid:
        raise InputError(f"{value!r} is not one of {', '.join(valid)}. {nearest(value, valid)}")
    return value.lower()


def _convert(value: Any, kind: Any) -> Any:
    if typing.get_origin(kind) is list:
        items = value if isinstance(value, list | tuple) else [value]
        return [_convert(item, typing.get_args(kind)[0]) for item in items]
    if kind is list and isinstance(value, str | dict):
        return [value]
    if kind is bool:
        if str(value).strip().lower() not in _BOOLEANS:
            raise InputError(f"must be true or false, not {value!r}")
        return _BOOLEANS[str(value).strip().lower()]
    if kind in (int, float):
        return number(value, kind)
    if not isinstance(value, kind):
        words = {str: "text", dict: "a mapping", list: "a list"}.get(kind, kind.__name__)
        raise InputError(f"must be {words}, not {value!r}")
    return value.strip() if type(value) is str else value


def number(value: Any, kind: type) -> int | float:
    try:
        exact = Decimal(str(value))
    except InvalidOperation:
        raise InputError(f"must be a number, such as 20, 0.5 or 2e6, not {value!r}") from None
    if not exact.is_finite() or not math.isfinite(exact):
        raise InputError(f"must be a finite number, not {value!r}")
    if kind is int and (exact != exact.to_integral_value() or abs(exact) >= 2**63):
        raise InputError(f"must be a whole number that fits in 64 bits, not {value!r}")
    return kind(exact)


def schedule(value: dict[str, Any]) -> Schedule:
    keys = [field.name for field in dataclasses.fields(Schedule)]
    value = {choice(str(key), keys): item for key, item in value.items()}
    if "start" not in value or "end" not in value:
        raise InputError("a schedule needs start and end, as in {start: 1e-3, end: 0}")
    steps = value.get("steps")
    found = Schedule(
        number(value["start"], float),
        number(value["end"], float),
        None if steps is None else int(number(steps, int)),
        choice(str(value.get("shape", "linear")), SHAPES),
    )
    if found.steps is not None and found.steps < 1:
        raise InputError("a schedule's steps must be at least 1")
    if found.shape == "exponential" and min(found.start, found.end) <= 0:
        raise InputError("an exponential schedule needs start and end above 0")
    return found
