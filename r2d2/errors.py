"""The two kinds of error that users see without a traceback."""

import difflib
from collections.abc import Iterable


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause and the fix. Exit code 2."""


class RunError(RuntimeError):
    """A run could not go on. Exit code 1."""


class SimulatorError(InputError, RunError):
    """The simulator breaks its own declarations, which no restart would mend. Exit code 2."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name closest to a mistyped one."""
    by_lower = {option.lower(): option for option in valid}
    close = difflib.get_close_matches(name.lower(), by_lower, n=1, cutoff=0.0)
    return f"Did you mean {by_lower[close[0]]!r}?" if close else ""


def missing_extra(what: str, extra: str) -> InputError:
    return InputError(
        f"{what} needs the {extra!r} extra. In a clone of r2d2, run: pip install '.[{extra}]'"
    )
