"""`${NAME}` in a config's value: read from the environment, and stored as it was written."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r2d2.errors import InputError

VARIABLE = re.compile(r"\$(\$?)\{([A-Za-z_]\w*)\}")  # With a second $, it is plain text.


class Expanded(str):
    """Text that remembers how it was written, so that what a variable holds is never stored."""

    written: str

    @classmethod
    def of(cls, text: str, written: str) -> "Expanded":
        new = cls(text)
        new.written = written
        return new


def expanded(value: Any) -> Any:
    def one(text: str) -> str:
        if isinstance(text, Expanded) or not VARIABLE.search(text):
            return text
        return Expanded.of(VARIABLE.sub(_read, text), text)

    return _each_text(value, one)


def unread(value: Any) -> Any:
    """For a caller that will not use the values: `expanded` then needs no variable to be set."""
    return _each_text(value, lambda text: Expanded.of(text, text) if "${" in text else text)


def as_written(value: Any) -> Any:
    return _each_text(value, lambda text: getattr(text, "written", text))


def as_read(value: Any) -> Any:
    """A copy with ordinary strings, for the user's code."""
    return _each_text(value, str)


def escaped(value: Any) -> Any:
    return _each_text(value, lambda text: VARIABLE.sub(r"$\g<0>", text))


def _read(match: re.Match[str]) -> str:
    if match[1]:
        return match[0][1:]
    name = match[2]
    if name in os.environ:
        return os.environ[name]
    if not (file := os.environ.get(f"{name}_FILE")):
        raise InputError(
            f"the environment variable {name} is not set. Set it, or name a file that holds its "
            f"value in {name}_FILE. For the text itself, write ${match[0]}"
        )
    try:
        return Path(file).read_text().rstrip("\n")
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}_FILE: {error}") from None


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, dict):
        return {key: _each_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_each_text(item, change) for item in value]
    return change(value) if isinstance(value, str) else value
