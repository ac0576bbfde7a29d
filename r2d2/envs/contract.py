"""The one contract. It turns the plain form into rows, and refuses what it cannot read."""

import contextlib
from collections.abc import Callable, Sequence
from functools import partial
from types import NoneType
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import masks
from r2d2.data.codec import BadValue
from r2d2.data.conventions import LIFE_LOST, SIGNATURES, SUCCESS_KEYS, refuse_other_masks
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.plain import Began, Shown
from r2d2.envs.values import Listed, Stacked, Values, WrongSize, as_number, one_for_each
from r2d2.errors import SimulatorError

_INFOS = dict | list | None  # A batch may list its streams'.
_LARGEST = float(np.finfo(np.float32).max)

When = Callable[[int], str]  # Names the step at a place, for a message.


class Steps(NamedTuple):
    """One step of each of several streams, as their simulators gave it."""

    observations: Values
    rewards: Any  # A sequence or an array, as are the next two.
    terminated: Any
    truncated: Any
    infos: Values
    first: np.ndarray

    def only(self, place: int) -> "Steps":
        observations, infos = (Listed([x.one(place)]) for x in (self.observations, self.infos))
        own = slice(place, place + 1)
        terminated = self.terminated[own]
        truncated = self.truncated[own]
        return Steps(observations, self.rewards[own], terminated, truncated, infos, self.first[own])


class Contract:
    def __init__(self, settings: EnvSettings, masks_on_reset: bool) -> None:
        """Without `masks_on_reset`, an episode's first row may lack its mask."""
        self._settings = settings
        self._masks_on_reset = masks_on_reset
        self._masks_add: bool | None = None  # To the logits, as far as they have shown.
        self.signals: Sequence[str] = ()  # The numbers in `info` that rows carry.
        self.refuses_late_masks = True  # A trial looks for them.

    def rows(self, spec: EnvSpec, steps: Steps, when: When) -> Arrays:
        """Their reward still has its full precision."""
        return self._blaming(partial(self._read, spec), steps, when)

    def ends(self, steps: Steps, when: When) -> tuple[np.ndarray, np.ndarray]:
        """Which episodes have terminated, and which have ended in either way."""
        return self._blaming(self._ends, steps, when)

    def _blaming(self, read: Callable[[Steps], Any], steps: Steps, when: When) -> Any:
        """All streams are read at once, and one by one only to name a fault."""
        try:
            return read(steps)
        except WrongSize as error:
            raise breach(self._settings, when(0), error) from None
        except BadValue as error:
            for place in range(len(steps.first)):
                try:
                    read(steps.only(place))
                except BadValue as own:
                    raise breach(self._settings, when(place), own) from None
            raise breach(self._settings, when(0), error) from None

    def _ends(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        terminal = self._flags(steps.terminated, "terminated")
        return terminal, terminal | self._flags(steps.truncated, "truncated")

    def _flags(self, values: Sequence[Any], name: str) -> np.ndarray:
        with contextlib.suppress(ValueError, TypeError, RuntimeError):
            flags = np.array(values)
            if flags.dtype == bool and flags.ndim == 1:
                return flags
            numeric = flags.dtype.kind in "biuf" and ((flags == 0) | (flags == 1)).all()
            if numeric or not self._settings.strict:
                return flags.astype(bool).reshape(len(values))
        return np.array([flag(value, name) for value in values])

    def _read(self, spec: EnvSpec, steps: Steps) -> Arrays:
        if isinstance(steps.infos, Listed) and not _are_infos(steps.infos):
            raise BadValue(f"`info` is no dict. {SIGNATURES}")
        row = steps.observations.columns(spec)
        row["reward"] = finite_numbers(steps.rewards, "reward")
        row["first"] = steps.first
        row["terminal"], row["last"] = self._ends(steps)
        if self._settings.terminal_on_life_loss:
            row["terminal"] |= _signal(steps, LIFE_LOST) > 0
        row["valid"] = np.ones(len(steps.first), bool)
        if spec.mask:
            holder = steps.infos if spec.mask == "info" else steps.observations
            row["mask"] = self._mask(spec, holder, row)
        elif spec.choices and self._settings.seeks_masks:
            self._refuse_masks(steps)
        for name in self.signals:
            row[f"signals.{name}"] = _signal(steps, name)
        return row

    def _mask(self, spec: EnvSpec, holder: Values, row: Arrays) -> np.ndarray:
        key = str(self._settings.mask_key)
        size = len(row["first"])
        entries = holder.entries(key)
        places = np.array(entries.places, int)
        given = entries.values
        if isinstance(given, list) or np.asarray(given).dtype == object:
            places = places[np.array([mask is not None for mask in given], bool)]
            given = [mask for mask in given if mask is not None]
        values = masks.as_rows(spec, given)
        allowed = np.ones((size, values.shape[1]), bool)
        allowed[places] = masks.allowed(values)
        if self._settings.strict:
            needed = ~row["last"] if self._masks_on_reset else ~(row["last"] | row["first"])
            needed[places] = False
            if needed.any():
                raise BadValue(
                    f"the mask {key!r} is missing. Give it on every step but an episode's last, "
                    "with all ones where every option is allowed"
                )
            goes_on = ~row["last"][places]
            allowed[places[goes_on]] = self._allowed(spec, values[goes_on])
        return masks.padded(spec, allowed)

    def _allowed(self, spec: EnvSpec, values: np.ndarray) -> np.ndarray:
        """Zeros alone allow all if masks are added to the logits, and nothing if they are flags."""
        are_flags = np.all((values == 0) | (values == 1), 1, keepdims=True)
        are_added = np.all(values <= 0, 1, keepdims=True)
        if not (are_flags | are_added).all():
            raise BadValue(
                f"the mask is {values[0]}. Give a 1 or 0 for each option, or else 0 for each that "
                "is allowed and a negative number for the others"
            )
        if self._masks_add is None and values.any():
            self._masks_add = bool((values < 0).any())
        zeros_allow = values.dtype.kind == "f" if self._masks_add is None else self._masks_add
        allowed = masks.allowed(values) | (zeros_allow & are_added & (values == 0))
        starts = np.cumsum([0, *spec.choices[:-1]])
        if len(values) and not np.logical_or.reduceat(allowed, starts, 1).all():
            raise BadValue(
                "the mask allows no option of a choice, and the episode goes on. Allow one, such "
                "as doing nothing, or end the episode"
            )
        return allowed

    def _refuse_masks(self, steps: Steps) -> None:
        names = steps.infos.names()
        if self._settings.mask_key in names:
            if not self.refuses_late_masks:
                return
            raise BadValue(
                f"`info` has a mask in {self._settings.mask_key!r}, but had none at the start. "
                "Give one on every step, with all ones if need be, and start a new run. Or set "
                "env.mask_key=null to ignore masks"
            )
        if self._settings.seeks_more_masks:
            refuse_other_masks(names | steps.observations.names(1))


def _signal(steps: Steps, name: str) -> np.ndarray:
    """A reset is no step, so it may leave the number at None."""
    entries = steps.infos.entries(name, skipped=True)
    places = np.array(entries.places, int)
    values = entries.values
    if steps.first[places].any():
        values = [0 if x is None and steps.first[at] else x for at, x in zip(*entries, strict=True)]
    found = finite_numbers(values, f"info[{name!r}]")
    return np.bincount(places, found, len(steps.first)).astype(np.float32)


def breach(settings: EnvSettings, when: str, error: Exception | str) -> SimulatorError:
    return SimulatorError(f"{settings.id}, {when}: {error}.")


def flag(value: Any, name: str) -> bool:
    number = as_number(value)
    if number not in (0, 1):
        raise BadValue(f"{name} is {value!r:.80}. Give True or False")
    return bool(number)


def finite_numbers(values: Sequence[Any], name: str) -> np.ndarray:
    """Each may be a list, an array or a tensor of one number."""
    with contextlib.suppress(ValueError, TypeError, RuntimeError):
        array = np.asarray(values)
        if array.dtype.kind in "biuf" and array.size == len(values):
            found = array.astype(float).ravel()
            if np.abs(found).max(initial=0) <= _LARGEST:
                return found
    return np.array([finite_number(value, name) for value in values])


def finite_number(value: Any, name: str) -> float:
    number = as_number(value)
    if number is None or not abs(number) <= _LARGEST:
        raise BadValue(f"{name} is {value!r:.80}. Give one finite number")
    return number


def success(info: dict[Any, Any] | None) -> float | None:
    """1 or 0, from an episode's last `info`. None if it does not say."""
    for key in SUCCESS_KEYS:
        value = info.get(key) if info else None
        if value is not None and not isinstance(value, dict):
            return float(finite_number(value, f"info[{key!r}]") > 0)
    return None


def after_reset(shown: Any) -> Shown:
    if not (isinstance(shown, tuple) and len(shown) == 2 and isinstance(shown[1], _INFOS)):
        raise BadValue(f"reset gave {shown!r:.80}. {SIGNATURES}")
    return shown[0], shown[1] or {}


def after_step(result: Any) -> tuple[Any, ...]:
    if not (isinstance(result, tuple | list) and len(result) == 5):
        raise BadValue(f"step gave {result!r:.80}. {SIGNATURES}")
    return tuple(result)


def batch_steps(answer: Any, first: np.ndarray) -> Steps:
    """What a batch gave for a reset or a step. `first` has a flag for each of its streams."""
    size = len(first)
    if type(answer) is Began:
        observations, infos = after_reset(answer.shown)
        rewards = np.zeros(size)
        terminated = ~first
        truncated = ~first
    else:
        observations, rewards, terminated, truncated, infos = after_step(answer)
    for name, values in ("reward", rewards), ("terminated", terminated), ("truncated", truncated):
        one_for_each(values, size, name)
    if not isinstance(infos, _INFOS):
        raise BadValue("`info` is no dict. Give one with an array for each key")
    listed = isinstance(infos, list)
    about = Listed(one_for_each(infos, size, "`info`")) if listed else Stacked(infos or {}, size)
    return Steps(Stacked(observations, size), rewards, terminated, truncated, about, first)


def _are_infos(infos: Listed) -> bool:
    return all(issubclass(kind, dict | NoneType) for kind in set(map(type, infos)))
