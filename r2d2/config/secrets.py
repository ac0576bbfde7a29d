"""Finds the secrets that a config spells out, and tells values apart without storing them."""

import functools
import hashlib
import itertools
import os
import re
from collections.abc import Collection, Iterator
from typing import Any

from r2d2.config.variables import VARIABLE, Expanded
from r2d2.files.urls import has_login

_NAME = re.compile(
    r"(?i:pass(word|wd|code|phrase)|secret|credential|cookie|token$"
    r"|(api|access|private|licen[cs]e)[_-]?key"
    r"|(^|[_-])(pin|pass|pwd|auth|authorization|licen[cs]e)$)"
)
_KEY = re.compile(r"(?i:(^|[_-])key$)|[a-z]Key$")
_WORD = re.compile(r"[a-z_]{,24}")  # Under a key's name, it is that of an entry, as in obs_key=rgb.
_IN_TEXT = re.compile(
    r"(?i)(\bbearer +|\b(password|pwd|secret|token|key|sig(nature)?)="
    r"|--[\w-]*(password|secret|token|key)[ =]+)[^\s;&]"
)
_OUR_NAMES = ("mask_key", "env.mask_key")
_NAMED_BY_USER = ("tasks", "constraints", "policies")  # Their keys name things, and hold no value.
_FOUR_DIGITS = 1000  # A smaller number under a secret's name is a count or an index.


def without_secrets(value: Any, path: tuple[Any, ...] = ()) -> Any:
    """A variable takes the place of each secret, such as `${R2D2_SECRET_ENV_KWARGS_TOKEN}`."""
    if isinstance(value, dict):
        return {key: without_secrets(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, (*path, key)) for key, item in _items(value)]
    if not _is_secret(value, path):
        return value
    name = re.sub(r"\W", "_", "_".join(map(os.path.basename, map(str, path))), flags=re.ASCII)
    return f"${{R2D2_SECRET_{name.upper()}}}"


def is_secret_name(name: str) -> bool:
    return bool(_NAME.search(name) or _KEY.search(name))


def variable_fingerprints(value: Any, ignored: Collection[str] = ()) -> dict[str, str]:
    """For each text that came from a variable, by how it was written. Secrets have none."""
    texts = _variables(value, (), ignored)
    return {text.written: fingerprint(text.written, str(text)) for text in texts}


@functools.cache
def fingerprint(*texts: str) -> str:
    """It is slow to compute and only 24 bits long, so that it confirms no guess of a long text."""
    return hashlib.scrypt(repr(texts).encode(), salt=b"r2d2", n=2**14, r=8, p=1, dklen=3).hex()


def _variables(value: Any, path: tuple[Any, ...], ignored: Collection[str]) -> Iterator[Expanded]:
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else _items(value)
        for key, item in items:
            yield from _variables(item, (*path, key), ignored)
    elif isinstance(value, Expanded):
        names = [match[2] for match in VARIABLE.finditer(value.written)]
        if not (_is_secret(value, (*path, *names)) or {*names} <= {*ignored}):
            yield value


def _items(values: list[Any]) -> Iterator[tuple[Any, Any]]:
    """What follows an option, as in [--token, X], goes by the option's name too."""
    for index, value in enumerate(values):
        option = values[index - 1] if index else None
        named = isinstance(option, str) and option.startswith("--")
        yield f"{index}{option}" if named else index, value


def _is_secret(value: Any, path: tuple[Any, ...]) -> bool:
    names = list(_names(path))
    by_name = any(map(_NAME.search, names))
    by_name |= any(map(_KEY.search, names)) and not _WORD.fullmatch(str(value))
    if not isinstance(value, str):
        return type(value) is int and value >= _FOUR_DIGITS and by_name
    if by_name and not VARIABLE.search(value):
        return bool(value)
    literal = VARIABLE.sub("", value)
    return has_login(value) or bool(_IN_TEXT.search(literal))


def _names(path: tuple[Any, ...]) -> Iterator[str]:
    """The name of a task, or of a wrapper, which has a colon, says nothing of its arguments."""
    for before, name in itertools.pairwise(["", *map(str, path)]):
        if not (name in _OUR_NAMES or ":" in name or before.endswith(_NAMED_BY_USER)):
            yield name
