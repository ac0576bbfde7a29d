"""Finds the layers that an object holds, and names their weights."""

from collections.abc import Mapping
from typing import Any

import keras

Weights = dict[str, keras.Variable]


def layers_in(attributes: Mapping[Any, Any], prefix: str = "") -> dict[str, Any]:
    """Keras layers and variables by their dotted names, through lists and dicts."""
    found = {}
    for key, value in attributes.items():
        if isinstance(value, keras.layers.Layer | keras.Variable):
            found[f"{prefix}{key}"] = value
        elif isinstance(value, dict | list | tuple):
            items = value if isinstance(value, dict) else dict(enumerate(value))
            found |= layers_in(items, f"{prefix}{key}.")
    return found


def weights_of(parts: Mapping[str, Any]) -> Weights:
    """As `part/index`. A weight that parts share has its first name alone."""
    found: dict[int, tuple[str, keras.Variable]] = {}
    for name, part in parts.items():
        for index, weight in enumerate(getattr(part, "weights", [part])):
            found.setdefault(id(weight), (f"{name}/{index}", weight))
    return dict(found.values())


def random_states(parts: Mapping[str, Any]) -> Weights:
    """The counters of layers that draw random numbers, as dropout does."""
    weights = set(map(id, weights_of(parts).values()))
    return {
        f"{name}/{index}": variable
        for name, part in parts.items()
        for index, variable in enumerate(getattr(part, "variables", []))
        if id(variable) not in weights
    }
