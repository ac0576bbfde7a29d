"""Names a class or a function that was given in Python, so that a config can hold it."""

import hashlib
import sys
import sysconfig
from pathlib import Path
from typing import Any

import cloudpickle

from r2d2.errors import InputError

PLACE = "<python>"  # Stands before the colon, where a module's name would.
held: dict[str, Any] = {}  # By id. They reach other processes with their work, and never a disk.


def is_in_memory(name: str) -> bool:
    return name.startswith(f"{PLACE}:")


def name_of(code: Any) -> str:
    """`module:name` or `file.py:name` if it can be imported, or else an id for this process."""
    own = getattr(code, "__name__", type(code).__name__)
    module = sys.modules.get(getattr(code, "__module__", ""))
    file = getattr(module, "__file__", None)
    if module and file and module.__name__ != "__main__" and getattr(module, own, None) is code:
        installed = Path(file).is_relative_to(sysconfig.get_path("purelib"))
        by_file = not installed and Path(file).name == f"{module.__name__}.py"
        return f"{file if by_file else module.__name__}:{own}"
    try:
        pickled = cloudpickle.dumps(code)
    except Exception as error:  # Any object may refuse in its own way.
        raise InputError(
            f"{own} cannot be sent to the actors ({error}). Open files, locks and connections "
            "inside it, not outside."
        ) from None
    name = f"{PLACE}:{own.strip('<>')}-{hashlib.sha256(pickled).hexdigest()[:8]}"
    held[name] = code
    return name


def find(name: str) -> Any:
    if name not in held:
        raise InputError(
            f"The simulator {name} was given in Python, and is not stored with its run. Give it "
            "again, as in r2d2.Model.load(RUN, MyEnv) or env.id=file.py:MyEnv."
        )
    return held[name]
