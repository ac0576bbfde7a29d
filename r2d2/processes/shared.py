"""A value in memory that processes share. One writes it, and the others read the newest."""

import contextlib
import fcntl
import os
import pickle
import struct
from collections.abc import Iterator
from typing import Any

_HEADER = struct.Struct("qq")  # Its version and its length.


class SharedValue:
    def __init__(self, descriptor: int | None = None) -> None:
        """Its memory has no name, so it needs no room in /dev/shm and is never left behind."""
        self.descriptor = os.memfd_create("r2d2") if descriptor is None else descriptor

    def write(self, version: int, value: Any) -> None:
        data = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        with self._locked(fcntl.LOCK_EX):
            os.pwritev(self.descriptor, [_HEADER.pack(version, len(data)), data], 0)

    def newer_than(self, version: int) -> Any:
        with self._locked(fcntl.LOCK_SH):
            header = os.pread(self.descriptor, _HEADER.size, 0)
            newest, size = _HEADER.unpack(header) if header else (version, 0)
            data = os.pread(self.descriptor, size, _HEADER.size) if newest > version else None
        return data and pickle.loads(data)

    def close(self) -> None:
        os.close(self.descriptor)

    @contextlib.contextmanager
    def _locked(self, kind: int) -> Iterator[None]:
        fcntl.lockf(self.descriptor, kind)  # A process that dies lets go of it.
        try:
            yield
        finally:
            fcntl.lockf(self.descriptor, fcntl.LOCK_UN)
