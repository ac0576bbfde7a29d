"""The values that a sweep tries for one setting."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from r2d2.config.fields import Setting, choice
from r2d2.errors import InputError

_KINDS = ("uniform", "log_uniform", "integers")
_BOUNDS = Setting("", (list[float],), None, {})


@dataclass(frozen=True)
class Options:
    values: list[Any]

    def draw(self, random: np.random.Generator) -> Any:
        return self.values[random.integers(len(self.values))]

    def nudge(self, value: Any, factor: float, random: np.random.Generator) -> Any:
        """A neighbour in the list."""
        if value not in self.values:
            return self.draw(random)
        place = self.values.index(value) + random.choice([-1, 1])
        return self.values[np.clip(place, 0, len(self.values) - 1)]


@dataclass(frozen=True)
class Range:
    kind: str
    low: float
    high: float

    @property
    def values(self) -> list[Any]:
        """The extremes, to check a config with."""
        return [self._fitted(self.low), self._fitted(self.high)]

    def draw(self, random: np.random.Generator) -> Any:
        if self.kind == "integers":
            return int(random.integers(int(self.low), int(self.high) + 1))
        if self.kind == "uniform":
            return self._fitted(random.uniform(self.low, self.high))
        return self._fitted(math.exp(random.uniform(math.log(self.low), math.log(self.high))))

    def nudge(self, value: Any, factor: float, random: np.random.Generator) -> Any:
        up = random.random() < 0.5
        moved = value * factor if up else value / factor
        if self.kind == "integers":
            moved = max(moved, value + 1) if up else min(moved, value - 1)
        return self._fitted(moved)

    def _fitted(self, value: float) -> float:
        value = min(max(float(f"{value:.6g}"), self.low), self.high)
        return round(value) if self.kind == "integers" else value


Space = Options | Range


def parse_space(written: Any) -> Space:
    if isinstance(written, list) and written:
        return Options(written)
    if not isinstance(written, dict) or len(written) != 1:
        raise InputError("write a list of values, or a range such as {log_uniform: [1e-4, 1e-2]}")
    ((name, bounds),) = written.items()
    kind, bounds = choice(str(name), _KINDS), _BOUNDS.parse(bounds)
    if len(bounds) != 2 or bounds[0] >= bounds[1]:
        raise InputError(f"{kind} takes two numbers, the lower one first, not {bounds}")
    if kind == "log_uniform" and bounds[0] <= 0:
        raise InputError("log_uniform needs bounds above 0")
    if kind == "integers" and not all(bound.is_integer() for bound in bounds):
        raise InputError(f"integers needs whole bounds, not {bounds}")
    return Range(kind, *bounds)
