"""Writes that a kill or a power cut leaves either whole or undone."""

import os
import shutil
from pathlib import Path


def write_synced(path: Path, data: bytes) -> None:
    with path.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())


def move_synced(source: Path, target: Path) -> None:
    source.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def replace_text(path: Path, text: str) -> None:
    partial = path.with_name(f".{path.name}.partial")
    write_synced(partial, text.encode())
    move_synced(partial, path)


def append_whole(path: Path, data: bytes) -> None:
    """On a full disk it appends nothing, so that what is appended later can still be read."""
    with path.open("ab", buffering=0) as file:
        size = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            file.truncate(size)
            raise


def share_file(file: str | Path, to: str | Path) -> None:
    """For one that never changes once it is written."""
    try:
        os.link(file, to)
    except OSError:
        shutil.copy2(file, to)
