"""Reports a mistake in the user's code with the user's own line."""

import contextlib
import inspect
import linecache
import re
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from r2d2.errors import InputError
from r2d2.user_code import imports

_OURS = Path(__file__).resolve().parent.parent


def _shown(file: str, line: int) -> str:
    return f"{file}:{line}: `{linecache.getline(file, line).strip()}`"


def definition(code: Any, last: str = "") -> str:
    """The first line of a function or class or, if there is one, the last that starts so."""
    try:
        lines, start = inspect.getsourcelines(code)
    except (OSError, TypeError):  # Typed at a prompt, or an object that is called.
        return repr(code)
    places = [n for n, line in enumerate(lines) if last and line.lstrip().startswith(last)]
    return _shown(inspect.getfile(code), start + max(places, default=0))


def _is_users(file: str) -> bool:
    path = Path(file)
    near = any(path.is_relative_to(folder) for folder in imports.folders)
    return near and "site-packages" not in path.parts and not path.is_relative_to(_OURS)


@contextlib.contextmanager
def blaming(key: str, code: Any) -> Iterator[None]:
    """Turns an error into one that names the setting `key`, and the line of `code` that raised."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        own = inspect.getmodule(code).__dict__.get("__file__") if inspect.getmodule(code) else None
        frames = traceback.extract_tb(error.__traceback__)
        frames[:] = [x for x in frames if x.filename == own or _is_users(x.filename)]
        where = _shown(frames[-1].filename, frames[-1].lineno or 0) if frames else definition(code)
        text = str(error.args[0]) if isinstance(error, KeyError) and error.args else str(error)
        cause = re.sub(r"\x1b\[\d+m", "", text).split("Arguments received by")[0].strip()
        raise InputError(f"{key}: {where}: {type(error).__name__}: {cause}") from error
