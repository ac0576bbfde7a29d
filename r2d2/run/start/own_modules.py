"""Finds the files of the user's own that a module imports, without running any."""

import ast
import contextlib
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

_INSTALLED = {"site-packages", "dist-packages"}


def own_modules(names: Iterable[str]) -> dict[str, Path]:
    """These, and all that they import in turn, but for installed packages and this one."""
    found, waiting, seen = dict[str, Path](), list(names), set[str]()
    while waiting:
        name = waiting.pop()
        if name not in seen and (file := _own_file(name)):
            found[name] = file
            waiting += _imports(name, file)
        seen.add(name)
    return found


def _own_file(name: str) -> Path | None:
    top, *inner = name.split(".")
    if not top or top in (*sys.stdlib_module_names, "r2d2", "__main__"):
        return None
    with contextlib.suppress(ValueError):  # A module that was made by hand has no spec.
        spec = importlib.util.find_spec(top)
        places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
        for place in (Path(x).with_suffix("") if x.endswith(".py") else Path(x) for x in places):
            stem = place.joinpath(*inner)
            for file in Path(f"{stem}.py"), stem / "__init__.py":
                if file.is_file() and _INSTALLED.isdisjoint(file.parts):
                    return file
    return None


def _imports(name: str, file: Path) -> Iterator[str]:
    """Some of the names are of what a module holds, and no modules themselves."""
    package = name if file.stem == "__init__" else name.rpartition(".")[0]
    with contextlib.suppress(SyntaxError, ImportError):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                source = importlib.util.resolve_name(
                    "." * node.level + (node.module or ""), package
                )
                yield from [source, *(f"{source}.{alias.name}" for alias in node.names)]
