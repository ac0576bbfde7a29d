"""A run's folder at an fsspec URL, and the ways to read it."""

import contextlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import Any

from r2d2.errors import InputError, RunError, missing_extra
from r2d2.files.urls import checked_url, is_url, without_logins
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder

SCRATCH = ".mirror-scratch-"  # Begins the name of a folder in the run's, while files are under way.
# Our own loop tries again, and tells the user. S3's libraries would do so for minutes in silence.
_S3_CLIENT = {"retries": {"max_attempts": 1}, "connect_timeout": 5, "read_timeout": 20}
# A run rewrites its files, so a cache in a chain such as simplecache::s3://… would serve old ones.
_CACHES = re.compile(r"(simplecache|filecache|blockcache|cached)(://)?::")
WRITERS = "mirror.json"  # A token for each process that has written the mirror, the newest last.


class Remote:
    """Files are named by their path in the run. A checkpoint counts once it has its manifest."""

    def __init__(self, url: str) -> None:
        # Without keys, botocore would ask a cloud's metadata address for some.
        os.environ.setdefault("AWS_EC2_METADATA_DISABLED", "true")
        self._address = _CACHES.sub("", checked_url(url))
        self.url = getattr(url, "written", url).rstrip("/")  # For messages.
        self._s3 = self._address.startswith(("s3://", "s3a://"))
        with self.reached():
            self.connect()

    def connect(self) -> None:
        """Anew, as some stores, SFTP among them, never get a lost connection back."""
        import fsspec

        options: dict[str, Any] = {"skip_instance_cache": True, "use_listings_cache": False}
        if self._s3:
            users = fsspec.config.conf.get("s3", {}) | fsspec.config.conf.get("s3a", {})
            options["config_kwargs"] = _S3_CLIENT | users.get("config_kwargs", {})
        try:
            self.files, self._root = fsspec.url_to_fs(self._address, **options)
        except (ImportError, ValueError) as error:
            if self._s3 and isinstance(error, ImportError):
                raise missing_extra(self.url, "s3") from None
            raise InputError(f"{self.url}: {error}") from None
        if self._s3:
            self.files.retries = 2

    @property
    def folder(self) -> Path | None:
        """Where it is, if that is on this host."""
        return Path(self._root).resolve() if getattr(self.files, "local_file", False) else None

    def path(self, name: str) -> str:
        return f"{self._root}/{name}"

    def sizes(self) -> dict[str, int]:
        """Of every file. An error is raised, where fsspec's `find` would give fewer files."""
        self.files.invalidate_cache()
        found, waiting, start = {}, [self._root], f"{self._root}/"
        while waiting:
            folder = waiting.pop()
            with contextlib.suppress(FileNotFoundError):
                for entry in self.files.ls(folder, detail=True):
                    # S3's console makes a folder as an empty key that ends in a slash.
                    if entry["type"] == "directory" or entry["name"].endswith("/"):
                        inner = entry["name"].rstrip("/")
                        waiting += [inner] * inner.startswith(f"{folder}/")
                    elif entry["name"].startswith(start):
                        found[entry["name"].removeprefix(start)] = entry["size"]
        if WRITERS not in found and self.read(WRITERS) is not None:
            raise OSError("its listing lacks a file that is there")
        return found

    def read(self, name: str) -> bytes | None:
        try:
            return self.files.cat_file(self.path(name))
        except FileNotFoundError:
            return None

    def write(self, name: str, data: bytes, **how: str) -> None:
        if not self._s3:  # There, it would make a bucket.
            self.files.makedirs(self.path(name).rpartition("/")[0], exist_ok=True)
        self.files.pipe_file(self.path(name), data, **how)

    def create(self, name: str, data: bytes) -> bool:
        """False if another process has made the file first."""
        try:
            self.write(name, data, mode="create")
        except FileExistsError:
            return False
        except Exception:  # A store without conditional writes. Any other error comes again.
            if self.read(name) is None:
                self.write(name, data)
        return self.read(name) == data

    def replace(self, name: str, data: bytes) -> None:
        """Whole or not at all, also where writes are not."""
        self.write(name if self._s3 else f"{name}.partial", data)
        if not self._s3:
            self.files.mv(self.path(f"{name}.partial"), self.path(name))

    def download(self, names: Collection[str], folder: Path) -> None:
        for name in names:
            if ".." not in name.split("/") and not name.startswith("/"):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                self.files.get_file(self.path(name), str(folder / name))

    @contextlib.contextmanager
    def reached(self, fix: str = "") -> Iterator[None]:
        try:
            yield
        except (InputError, RunError):
            raise
        except Exception as error:  # Each storage library has its own.
            raise InputError(
                f"Cannot use {self.url}: {gist(error)}. Check the address and the keys.{fix}"
            ) from None


def gist(error: Exception) -> str:
    return without_logins(f"{type(error).__name__}: {error}".splitlines()[0][:300])


def whole_checkpoints(names: Collection[str], folder: str = "checkpoints") -> list[str]:
    """Oldest first."""
    pattern = re.compile(rf"({folder}/(\d+)-updates-\d+)/{checkpoints.MANIFEST}")
    found = filter(None, map(pattern.fullmatch, names))
    return [match[1] for match in sorted(found, key=lambda match: int(match[2]))]


def fetch_run(remote: Remote, folder: RunFolder) -> None:
    """Into a folder that holds no run. It only holds one when all has come."""
    with remote.reached(), tempfile.TemporaryDirectory(dir=folder.root, prefix=SCRATCH) as scratch:
        names = remote.sizes()
        if folder.starts_file.name not in names and whole_checkpoints(names):
            raise OSError(f"it lacks {folder.starts_file.name}")
        cut_off = [x for x in names if x.startswith(("checkpoints/", "best/"))]
        cut_off = [
            x for x in cut_off if f"{x.rpartition('/')[0]}/{checkpoints.MANIFEST}" not in names
        ]
        remote.download([x for x in names.keys() - cut_off if ".partial" not in x], Path(scratch))
        entries = sorted(Path(scratch).iterdir(), key=lambda x: x.name == folder.starts_file.name)
        for entry in (entry for entry in entries if (folder.root / entry.name).exists()):
            raise InputError(f"{folder.path / entry.name} is in the way. Choose another --run-dir.")
        for entry in entries:
            shutil.move(entry, folder.root / entry.name)


def open_checkpoint(
    source: str | Path, say: Callable[[str], None], best: bool = False
) -> checkpoints.Checkpoint:
    """Of a run or a checkpoint, in a folder or at a URL."""
    if not is_url(source):
        return checkpoints.open_any(Path(source), say, best)
    remote = Remote(source if isinstance(source, str) else str(source))
    with remote.reached(), tempfile.TemporaryDirectory() as scratch:
        names = remote.sizes()
        places = whole_checkpoints(names) + whole_checkpoints(names, "best") * best
        for place in [""] if checkpoints.MANIFEST in names else reversed(places):
            with contextlib.suppress(FileNotFoundError):  # The run has pruned it since.
                remote.download([x for x in names if x.rpartition("/")[0] == place], Path(scratch))
            try:
                return checkpoints.load(Path(scratch, place))
            except checkpoints.Damaged:
                say(f"{remote.url}/{place} is damaged. Trying the one before it.")
    raise InputError(f"{remote.url} has no whole checkpoint. Name a run's checkpoint.mirror.")
