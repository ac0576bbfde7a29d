"""`metrics.jsonl`: one record to a line."""

import contextlib
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from r2d2.storage.atomic import append_whole, replace_text


def finite(record: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in record.items()
    }


def each(path: Path) -> Iterator[dict[str, Any]]:
    """Leaves out a line that a kill cut off."""
    with contextlib.suppress(FileNotFoundError), path.open(errors="replace") as lines:
        for line in lines:
            with contextlib.suppress(ValueError):
                yield json.loads(line)


def read(path: Path) -> list[dict[str, Any]]:
    return list(each(path))


class JsonlSink:
    def __init__(self, path: Path, seconds: float) -> None:
        """Drops what was logged after the checkpoint at `seconds`, as that is done again."""
        kept = (record for record in each(path) if record["seconds"] <= seconds)
        replace_text(path, "".join(json.dumps(record) + "\n" for record in kept))
        self._path = path

    def write(self, record: dict[str, Any]) -> None:
        append_whole(self._path, f"{json.dumps(finite(record))}\n".encode())
