"""Episodes as `.npz` files, one to a file."""

import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.data.episodes import Episode
from r2d2.data.spec import EnvSpec


def save_arrays(file: Any, arrays: dict[str, Any]) -> None:
    """Before NumPy 2.2, `allow_pickle=False` here would be stored as an array of that name."""
    assert not any(np.asarray(array).dtype.hasobject for array in arrays.values())
    np.savez(file, **arrays)


def files_in(path: Path) -> list[Path]:
    """In the order of the numbers in their names, so that 2 comes before 10."""

    def order(file: Path) -> list[Any]:
        return [int(p) if i % 2 else p for i, p in enumerate(re.split(r"([0-9]+)", file.name))]

    if path.is_file():
        return [path]
    return sorted((file for file in path.glob("[!.]*.[nN][pP][zZ]")), key=order)


def read(file: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The episode's fields, and the preprocessing that the file states."""
    with file.open("rb") as stream:
        if stream.read(2) != b"PK":
            raise ValueError("it is not an .npz archive")
    with np.load(file, allow_pickle=False) as archive:
        fields = {name: _unless_pickled(archive, name) for name in archive.files}
    return fields, json.loads(str(fields.pop("preprocessing", "{}")))


def _unless_pickled(archive: Any, name: str) -> np.ndarray | None:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return None


class NpzWriter:
    """A file appears only when it is whole. Numbers go on from those already in the folder."""

    def __init__(
        self, folder: Path, spec: EnvSpec, preprocessing: dict[str, Any], prefix: str = "episode"
    ) -> None:
        self._folder, self._spec, self._prefix = folder, spec, prefix
        self._preprocessing = json.dumps(preprocessing)
        self._number = 0

    def write(self, episode: Episode) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        while (file := self._folder / f"{self._prefix}-{self._number:06}.npz").exists():
            self._number += 1
        partial = file.with_suffix(".partial")
        try:
            with partial.open("wb") as stream:
                fields = episode.to_fields(self._spec)
                np.savez_compressed(stream, preprocessing=self._preprocessing, **fields)
            partial.rename(file)
        finally:
            partial.unlink(missing_ok=True)
