"""The settings of the terms that `learner.terms` names."""

import dataclasses
from typing import Any

from r2d2.config.fields import settings_of
from r2d2.config.schedule import Schedule
from r2d2.errors import InputError, nearest
from r2d2.user_code.imports import import_object


@dataclasses.dataclass(frozen=True)
class TermSettings:
    """A term with settings extends it."""


def read_term(entry: dict[str, dict[str, Any]], limit: int | None = None) -> tuple[Any, Any]:
    """The class and its settings. A schedule without steps gets `limit`. It imports TensorFlow."""
    ((path, written),) = entry.items()
    term = import_object(path)
    section: Any = getattr(term, "Settings", None)
    if TermSettings not in getattr(section, "__mro__", ()):
        raise InputError(f"{path} is not a subclass of r2d2.Term.")
    known = settings_of(section)
    values = {item.attribute: item.default for item in known.values()}
    for key, value in written.items():
        if key not in known:
            raise InputError(f"{path} has no setting {key!r}. {nearest(str(key), known)}")
        try:
            values[known[key].attribute] = known[key].parse(value)
        except InputError as error:
            raise InputError(f"{key} {error}") from None
    for key, value in values.items():
        if isinstance(value, Schedule) and value.steps is None:
            if limit is None:
                raise InputError(f"give the schedule of {key} its steps.")
            values[key] = dataclasses.replace(value, steps=limit)
    return term, section(**values)


def filled_in(entry: dict[str, dict[str, Any]], limit: int | None) -> dict[str, dict[str, Any]]:
    """The entry with every setting of its term, as a config stores it."""
    values = dataclasses.asdict(read_term(entry, limit)[1])
    return {next(iter(entry)): {key.rstrip("_"): value for key, value in values.items()}}
