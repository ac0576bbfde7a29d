"""Finds the secrets that a config spells out, and tells values apart without storing them."""

import functools
import hashlib
import os
import re
from collections.abc import Iterator
from typing import Any

from r2d2.config.variables import VARIABLE, Expanded
from r2d2.system.urls import has_login

SECRET_NAME = re.compile(
    r"(?i:pass(word|wd|code|phrase)|secret|credential|api_?key|cookie"
    r"|(^|[_-])(token|key|pin|pass|pwd|auth|authorization|licen[cs]e)$)|[a-z](Token|Key)$"
)
_IN_TEXT = re.compile(r"(?i)\b(bearer +|(password|pwd|secret|token|key|sig(nature)?)=)[^\s;&]")
_OUR_NAMES = ("mask_key", "env.mask_key")
_FOUR_DIGITS = 1000  # A smaller number under a secret's name is a count or an index.


def without_secrets(value: Any, path: tuple[Any, ...] = ()) -> Any:
    """A variable takes the place of each secret, such as `${R2D2_SECRET_ENV_KWARGS_TOKEN}`."""
    if isinstance(value, dict):
        return {key: without_secrets(item, (*path, key)) for key, item in value.items()}
    if isinstance(value, list):
        return [without_secrets(item, (*path, index)) for index, item in enumerate(value)]
    if not _is_secret(value, path):
        return value
    name = re.sub(r"\W", "_", "_".join(map(os.path.basename, map(str, path))), flags=re.ASCII)
    return f"${{R2D2_SECRET_{name.upper()}}}"


def variable_fingerprints(value: Any) -> dict[str, str]:
    """For each text that came from a variable, by how it was written. Secrets have none."""
    return {text.written: fingerprint(text.written, str(text)) for text in _variables(value, ())}


@functools.cache
def fingerprint(*texts: str) -> str:
    """It is slow to compute and only 24 bits long, so that it confirms no guess of a long text."""
    return hashlib.scrypt(repr(texts).encode(), salt=b"r2d2", n=2**14, r=8, p=1, dklen=3).hex()


def _variables(value: Any, path: tuple[Any, ...]) -> Iterator[Expanded]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _variables(item, (*path, key))
    elif isinstance(value, Expanded) and not (_has_secret_name(path) or _is_secret(value, path)):
        names = [match[2] for match in VARIABLE.finditer(value.written)]
        if not any(map(SECRET_NAME.search, names)):
            yield value


def _is_secret(value: Any, path: tuple[Any, ...]) -> bool:
    if not isinstance(value, str):
        return type(value) is int and value >= _FOUR_DIGITS and _has_secret_name(path)
    if _has_secret_name(path) and not VARIABLE.search(value):
        return bool(value)
    literal = VARIABLE.sub("", value)
    return has_login(value) or bool(_IN_TEXT.search(literal))


def _has_secret_name(path: tuple[Any, ...]) -> bool:
    """The name of a wrapper or a term, which has a colon, says nothing of its arguments."""
    names = [str(name) for name in path if name not in _OUR_NAMES]
    return any(SECRET_NAME.search(name) for name in names if ":" not in name)
