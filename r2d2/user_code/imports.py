"""Finds the user's own code from a `module:name` or `file.py:name` in a config."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from r2d2.errors import InputError, nearest
from r2d2.processes.signals import Terminated

folders: list[str] = []  # Where the user's code is looked for.
copies: list[Path] = []  # Folders of code sent from another host. They win over its paths.


def search(folder: Path) -> None:
    if str(folder) not in folders:
        folders.append(str(folder))
    if str(folder) not in sys.path:
        sys.path.append(str(folder))  # Last, so that it never hides a package that we need.


def import_module(where: str) -> ModuleType:
    """Imports a module by name, from the installed packages or the working folder, or by file."""
    file = Path(where).resolve() if where.endswith(".py") else None
    for copy in copies:
        if file and (copy / file.name).is_file():
            file = copy / file.name
    if file and not file.is_file():
        siblings = (str(path) for path in file.parent.glob("*.py"))
        raise InputError(f"There is no file {where}. {nearest(where, siblings)}")
    search(file.parent if file else Path.cwd())
    name = file.stem if file else where
    if name not in sys.modules:
        importlib.invalidate_caches()  # Its file may be newer than the folder's listing.
    try:
        module = importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise InputError(
            f"Cannot import {where}: {error}. Install it, or start from the folder that holds it."
        ) from error
    except Terminated:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(f"Importing {where} raised {type(error).__name__}: {error}") from error
    if file and Path(module.__file__ or "").resolve() != file:
        raise InputError(f"{where} has the same name as the module {module}. Rename the file.")
    return module


def import_object(path: str) -> Any:
    where, _, name = path.rpartition(":")
    if not where:
        raise InputError(f"{path!r} must have the form module:name or file.py:name.")
    module = import_module(where)
    if not hasattr(module, name):
        public = (item for item in dir(module) if not item.startswith("_"))
        raise InputError(f"{where} has no {name!r}. {nearest(name, public)}")
    return getattr(module, name)


def anchor(path: str, folder: Path) -> str:
    """Makes the file in a `file.py:name` absolute, so that the config works from any folder."""
    where, _, name = path.rpartition(":")
    if not where.endswith(".py"):
        return path
    return f"{(folder / Path(where).expanduser()).resolve()}:{name}"


def names_code(text: str) -> bool:
    """Whether it is `file.py:name` or `module:name`, and not a folder."""
    where, _, name = text.rpartition(":")
    return name.isidentifier() and (where.endswith(".py") or where.replace(".", "").isidentifier())
