"""The paths that commands write to."""

import contextlib
import os
import tempfile
import weakref
from collections.abc import Iterator
from pathlib import Path

from r2d2.errors import InputError, RunError


def checked_output(path: Path, option: str, folder: bool = False) -> Path:
    """Refuses, before any work, what could not be written after it.

    The result is absolute, as a simulator may change the working folder.
    """

    def refuse(cause: str) -> InputError:
        return InputError(f"Cannot write {path}: {cause}. Choose another {option}.")

    try:
        real = Path(os.path.realpath(path))
        there = next(x for x in (real, *real.parents) if x.exists())
        if there.is_dir() != (folder or there != real):
            raise refuse(f"{there} is a {'folder' if there.is_dir() else 'file'}")
        with tempfile.TemporaryFile(dir=there) if there.is_dir() else there.open("ab"):
            return real
    except OSError as error:
        raise refuse(str(error.strerror)) from None


def new_output(path: Path, option: str) -> Path:
    """As `checked_output`, for what must not be there yet."""
    if os.path.lexists(path):
        raise InputError(f"{path} already exists. Choose another {option}.")
    return checked_output(path, option)


@contextlib.contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Gives a place to write a file or folder, which then becomes `path`, or else is removed."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
            yield Path(folder, path.name)
            Path(folder, path.name).replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None


def cannot_write(what: object, error: OSError) -> RunError:
    cause = error.strerror or str(error).strip().partition("\n")[0]
    return RunError(f"Cannot write {what}: {cause}. Make room, or choose another place.")


class HeldFolder:
    """A folder that stays within reach when it is renamed or moved."""

    def __init__(self, path: Path) -> None:
        path.mkdir(parents=True, exist_ok=True)
        self._named, self._descriptor = path.absolute(), os.open(path, os.O_RDONLY)
        weakref.finalize(self, os.close, self._descriptor)
        self.path = Path(f"/proc/self/fd/{self._descriptor}")  # Valid in this process alone.

    def make_again(self) -> bool:
        """Puts a new folder in the place of one that was deleted, and says if it had to."""
        if os.fstat(self._descriptor).st_nlink:
            return False
        new = HeldFolder(self._named)
        os.dup2(new._descriptor, self._descriptor, inheritable=False)
        return True
