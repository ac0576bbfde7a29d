"""A policy that the user has written: a function, or a class with `reset` and `act`."""

import inspect
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.data import codec
from r2d2.data.spec import EnvSpec
from r2d2.errors import InputError
from r2d2.user_code.imports import import_object

_OFFERED = ("reward", "info")  # Beside the observation, to one that has these parameters.


class Script:
    """A class gets an instance for each stream."""

    def __init__(self, path: str) -> None:
        self._path, self._found = path, import_object(path)
        self._instances: dict[int, Any] = {}
        self._is_class = inspect.isclass(self._found)
        act = getattr(self._found, "act", None) if self._is_class else self._found
        if not callable(act):
            raise InputError(
                f"{path} must be a function from an observation to an action, or a class with "
                "`reset()` and `act(observation)`."
            )
        parameters = list(inspect.signature(act).parameters)[1 + self._is_class :]
        self._wanted = [name for name in _OFFERED if name in parameters]

    def act(self, stream: int, first: bool, observation: Any, **offered: Any) -> Any:
        try:
            act = self._instance(stream, first).act if self._is_class else self._found
            return act(observation, **{name: offered[name] for name in self._wanted})
        except Exception as error:
            where = traceback.extract_tb(error.__traceback__)[-1]
            raise InputError(
                f"{self._path} raised {error!r}, at {where.filename}:{where.lineno}."
            ) from error

    def columns(self, spec: EnvSpec, actions: Sequence[Any], mask: Any) -> list[np.ndarray]:
        """Its actions, checked. A Box's bounds clip them, as they do a network's."""
        try:
            columns = [_column(leaf, actions) for leaf in spec.actions]
        except codec.BadValue as error:
            raise InputError(f"{self._path} gave an action that does not fit: {error}.") from None
        if mask is not None:
            taken = codec.encode_actions(spec, columns)["action.discrete"].T
            for allowed, option in zip(codec.by_choice(spec, mask), taken, strict=True):
                if (allowed.any(1) & ~allowed[np.arange(len(option)), option]).any():
                    raise InputError(
                        f"{self._path} chose an action that the mask forbids. For a mask in "
                        "`info`, give it a parameter of that name."
                    )
        return columns

    def _instance(self, stream: int, first: bool) -> Any:
        if stream not in self._instances:
            self._instances[stream] = self._found()
        if first and hasattr(self._instances[stream], "reset"):
            self._instances[stream].reset()
        return self._instances[stream]


def _column(leaf: Any, actions: Sequence[Any]) -> np.ndarray:
    values = [codec.pick(action, leaf, "action") for action in actions]
    if any(value is None for value in values):
        raise codec.BadValue(f"{leaf.name('action')} is None")
    values = [np.reshape(x, leaf.shape) if np.size(x) == leaf.size == 1 else x for x in values]
    low, high = (x.reshape(leaf.shape) for x in leaf.bounds())
    return codec.column(values, leaf, "action").clip(low, high).astype(leaf.dtype)
