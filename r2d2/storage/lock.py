"""Keeps a second process out of a folder, and never outlives a holder that was killed."""

import errno
import time
from pathlib import Path

import filelock

LEASE_SECONDS = 30.0
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class Lock:
    """The kernel's lock or, on a file system that has none, a lease that its holder renews.

    Any host can take over a lease that has stood still, as it must when a job is moved.
    """

    def __init__(self, path: Path) -> None:
        self._path, self._marker = path, path.with_name(f"{path.name}-lease")
        self._lock: filelock.BaseFileLock = self._native()

    @property
    def held(self) -> bool:
        return self._lock.is_locked

    def acquire(self) -> bool:
        """False if another process has it."""
        self._lock = self._native()
        try:
            try:
                self._lock.acquire(timeout=0.5)  # `in_use` holds it for a moment.
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                self._lock = filelock.SoftFileLease(
                    self._marker, lease_duration=LEASE_SECONDS, thread_local=False
                )
                self._lock.acquire(timeout=1.2 * LEASE_SECONDS + 2)
        except filelock.Timeout:
            return False
        return True

    def release(self) -> None:
        self._lock.release()

    def in_use(self) -> bool:
        try:
            return time.time() - self._marker.stat().st_mtime < 2 * LEASE_SECONDS
        except FileNotFoundError:
            if not self._path.exists():
                return False
        try:
            with self._native().acquire(blocking=False):
                return False
        except OSError as error:
            return isinstance(error, filelock.Timeout)

    def _native(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self._path, thread_local=False, fallback_to_soft=False)
