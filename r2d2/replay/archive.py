"""Copies a rank's replay to disk as it fills, so that a checkpoint has little left to write."""

import contextlib
import errno
import os
import shutil
from collections.abc import Collection
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

from r2d2.data.npz_files import save_arrays
from r2d2.data.spec import Arrays
from r2d2.replay.store import ReplayBuffer

_TOKENS = ".tokens"
_MOST_WAITING = 2  # Files. A disk that is slower than the actors holds them back.


class Chunk(NamedTuple):
    """A file that holds the segments with the keys from `first` up to `end`. It never changes."""

    name: str
    first: int
    end: int


class Archive:
    """Files are named `token-rank-key.npz`. The token is that of the process that wrote them."""

    def __init__(
        self, replay: ReplayBuffer, folder: Path, token: str, rank: int, size: int, reserve: int
    ) -> None:
        """`size` is the segments to a file. `reserve` bytes are left free for checkpoints."""
        self._reserve, self._noted = reserve, False
        self._replay, self._folder, self._size = replay, folder, size
        self._token, self._prefix = token, f"{token}-{rank}-"
        self._tokens: set[str] = set()  # Of this run's processes. Other files are the user's.
        self._chunks: list[Chunk] = []
        self._writes: dict[Chunk, Future[None]] = {}  # Of the files that no checkpoint names.
        self._promised: set[Chunk] = set()  # Those of them that a checkpoint is about to.
        self._writer = ThreadPoolExecutor(1, "archive")

    def adopt(self, chunks: list[Chunk]) -> None:
        """Goes on from files that hold what replay was restored from."""
        self._chunks = chunks

    def follow(self, least: int | None = None) -> None:
        """Starts on the segments that have no file yet, if there are enough."""
        replay = self._replay
        while self._chunks and self._chunks[0].end <= replay.oldest:
            gone = self._chunks.pop(0)
            if self._writes.pop(gone, None) and gone not in self._promised:
                self._writer.submit(self._remove, gone.name)
        first = max(replay.oldest, self._chunks[-1].end if self._chunks else 0)
        while replay.next_key - first >= (least or self._size):
            chunk = Chunk(
                f"{self._prefix}{first}.npz", first, min(first + self._size, replay.next_key)
            )
            wait(list(self._writes.values())[-_MOST_WAITING:][:1])
            self._chunks.append(chunk)
            self._writes[chunk] = self._start(chunk)
            first = chunk.end

    def flush(self) -> tuple[list[Chunk], list[Future[None]]]:
        """Files that hold all of replay, and the writes that must succeed before they do."""
        self.follow(least=1)
        for chunk, write in list(self._writes.items()):
            if write.done():
                del self._writes[chunk]
            if chunk not in self._writes and write.exception():  # There may be room by now.
                rest = chunk._replace(first=max(chunk.first, self._replay.oldest))
                self._chunks[self._chunks.index(chunk)] = rest
                self._writes[rest] = self._start(rest)
        self._promised = set(self._writes)
        return list(self._chunks), list(self._writes.values())

    def prune(self, needed: Collection[str]) -> None:
        """Removes the files that are not needed, but not those of the other ranks now running."""
        kept = {*needed, *(chunk.name for chunk in self._chunks)}
        self._tokens.update(name.partition("-")[0] for name in needed)
        with contextlib.suppress(OSError):
            self._tokens.update((self._folder / _TOKENS).read_text().split())
        for name in [file.name for file in self._folder.glob("*-*-*.npz")]:
            earlier = name.partition("-")[0] in self._tokens - {self._token}
            if (earlier or name.startswith(self._prefix)) and name not in kept:
                self._writer.submit(self._remove, name)

    def close(self) -> None:
        self._writer.shutdown()

    def _start(self, chunk: Chunk) -> Future[None]:
        return self._writer.submit(self._write, chunk, self._replay.pack(chunk.first, chunk.end))

    def _write(self, chunk: Chunk, arrays: Arrays) -> None:
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if not self._noted:
                with (self._folder / _TOKENS).open("a") as tokens:
                    print(self._token, file=tokens)
                self._noted = True
            needed = self._reserve + sum(array.nbytes for array in arrays.values())
            if shutil.disk_usage(self._folder).free < needed:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            with (self._folder / chunk.name).open("wb") as file:
                save_arrays(file, arrays)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            self._remove(chunk.name)
            arrays.clear()  # The error outlives this call, and its traceback would hold them.
            raise error.with_traceback(None) from None

    def _remove(self, name: str) -> None:
        with contextlib.suppress(OSError):
            (self._folder / name).unlink()
