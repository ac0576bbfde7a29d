"""Carries the user's own modules to processes and hosts where they are not installed."""

import atexit
import importlib
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from r2d2.user_code import imports

_received: dict[str, bytes] = {}  # To pass on, whether or not this process has loaded them.


class LocalCode(NamedTuple):
    folders: list[str]
    sources: dict[str, bytes]  # By path from one of the folders.
    copies: list[Path]  # Those of the folders that the sender made from what it was sent.

    @classmethod
    def collect(cls) -> "LocalCode":
        """Every loaded module that came from the folder of a file or module that a config names."""
        sources, folders = dict(_received), set(imports.folders)
        for name, module in list(sys.modules.items()):
            file = getattr(module, "__dict__", {}).get("__file__")
            if not isinstance(file, str) or name.partition(".")[0] == "r2d2":
                continue
            stem = name.replace(".", "/")
            for relative in (f"{stem}.py", f"{stem}/__init__.py"):
                if file.removesuffix(f"/{relative}") in folders and Path(file).is_file():
                    sources[relative] = Path(file).read_bytes()
        return cls(list(imports.folders), sources, list(imports.copies))

    def install(self) -> None:
        """Uses the original files where they are the same, as data may lie beside them."""

        def present(relative: str) -> bool:
            files = (Path(folder, relative) for folder in self.folders)
            return any(f.is_file() and f.read_bytes() == self.sources[relative] for f in files)

        _received.update(self.sources)
        if all(map(present, self.sources)):
            imports.copies.extend(self.copies)
        else:
            copy = Path(tempfile.mkdtemp(prefix="r2d2-code-")).resolve()
            atexit.register(shutil.rmtree, copy, ignore_errors=True)
            for relative, source in self.sources.items():
                (copy / relative).parent.mkdir(parents=True, exist_ok=True)
                (copy / relative).write_bytes(source)
            sys.path.insert(0, str(copy))
            imports.folders.append(str(copy))
            imports.copies.append(copy)
        for folder in self.folders:
            imports.search(Path(folder))
        importlib.invalidate_caches()
