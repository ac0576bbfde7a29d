"""What is kept between runs to save time. Any of it may be deleted while no run is starting."""

import contextlib
import hashlib
import importlib.metadata
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

_MOST_BYTES = 500 * 2**20
_TRIAL_FILES, _TRIAL_BYTES = 16, 8 * 2**20  # More than a run stores.
_DIGEST = hashlib.sha256().digest_size


def cache_root() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "r2d2")


def keep_compiled_steps() -> None:
    """Has XLA store what it compiles for the CPU, by a hash of the whole computation."""
    flags = os.environ.get("TF_XLA_FLAGS", "")
    if "persistent_cache" not in flags and (folder := _folder()) and '"' not in str(folder):
        with contextlib.suppress(OSError):  # Another run may be pruning too.
            _prune(folder)
        os.environ["TF_XLA_FLAGS"] = (
            f'{flags} --tf_xla_persistent_cache_directory="{folder}" '
            "--tf_xla_persistent_cache_device_types=CPU "
            f"--tf_xla_persistent_cache_read_only={str(not _has_room(folder)).lower()}"
        )


def kept(make: Callable[[], bytes], *sources: object) -> bytes:
    """What `make` gives, or gave for the same `sources`."""
    if not (folder := _folder()):
        return make()
    path = folder / f"{hashlib.sha256(repr(sources).encode()).hexdigest()}.pb"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST] == hashlib.sha256(stored[_DIGEST:]).digest():  # It is whole.
            return stored[_DIGEST:]
    data = make()
    with contextlib.suppress(OSError):
        path.write_bytes(hashlib.sha256(data).digest() + data)
    return data


def _folder() -> Path | None:
    with contextlib.suppress(OSError, RuntimeError):  # The latter is for a user without a home.
        folder = cache_root() / f"compiled-{_target()}"
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if folder.stat().st_uid == os.getuid():
            return folder
    return None


def _has_room(folder: Path) -> bool:
    """TensorFlow fails a step that it cannot store. A quota shows only to one who writes."""
    with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
        for _ in range(_TRIAL_FILES):
            file = stack.enter_context(tempfile.TemporaryFile(dir=folder))
            os.posix_fallocate(file.fileno(), 0, _TRIAL_BYTES)
        os.fsync(file.fileno())
        return shutil.disk_usage(folder).free > 2 * _MOST_BYTES
    return False


def _target() -> str:
    """What machine code depends on, beside its source. Hosts may share a home."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    processor = sorted({x for x in lines if x.startswith(("flags", "Features", "model name"))})
    about = processor, importlib.metadata.version("tensorflow"), os.environ.get("XLA_FLAGS")
    return hashlib.sha256(repr(about).encode()).hexdigest()[:12]


def _prune(folder: Path) -> None:
    """Keeps the newest. A power cut can leave an empty file, which TensorFlow would refuse."""
    files, kept = {path: path.stat() for path in folder.glob("*.pb")}, 0
    for path in sorted(files, key=lambda path: -files[path].st_mtime):
        kept += files[path].st_size
        if kept > _MOST_BYTES or not files[path].st_size:
            path.unlink(missing_ok=True)
