"""Keeps a copy of a run's folder at a URL, from a thread of its own.

A checkpoint's replay goes first and its manifest last, and an older one only goes when a newer one
is whole. So a kill at any moment leaves one to resume from.
"""

import contextlib
import json
import re
import shlex
import shutil
import tempfile
import threading
import uuid
from collections.abc import Callable
from pathlib import Path

from r2d2.errors import InputError, RunError
from r2d2.storage import checkpoints
from r2d2.storage.atomic import replace_text, share_file
from r2d2.storage.remote import SCRATCH, WRITERS, Remote, gist, whole_checkpoints
from r2d2.storage.run_folder import RunFolder
from r2d2.storage.without_secrets import cleaned, cleaned_checkpoint

_REPLAY = r"replay/\w+-\d+-\d+\.npz"
_FIRST_PAUSE, _LONGEST_PAUSE, _LAST_TRIES = 1.0, 60.0, 3


class _TakenOver(Exception):
    pass


def writers_of(text: str | bytes | None) -> list[str]:
    return list(json.loads(text)) if text else []


class Mirror:
    def __init__(
        self, remote: Remote, folder: RunFolder, with_replay: bool, say: Callable[[str], None]
    ) -> None:
        self._remote, self._folder, self._with_replay, self._say = remote, folder, with_replay, say
        self._token, self._sent = uuid.uuid4().hex, dict[str, tuple[int, int]]()
        self._wanted, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._follow, name="mirror", daemon=True)
        self._lacks: str | None = None  # Why the run's end is not there.

    def claim(self, first_files: dict[str, str]) -> None:
        """Only a folder that descends from the mirror's last writer may write it.

        That keeps out another run, and an older copy of this one. `first_files` let a run that is
        killed before its first checkpoint start again from the mirror.
        """
        remote, file = self._remote, self._folder.root / WRITERS
        ours = writers_of(file.read_text() if file.exists() else None)
        taken = InputError(
            f"{remote.url} holds another run, or a later state of this one. Give another "
            f"checkpoint.mirror, or go on from it: r2d2 train --resume {remote.url} --run-dir NEW"
        )
        with remote.reached(" To train without it, set checkpoint.mirror=null."):
            theirs, names = writers_of(remote.read(WRITERS)), remote.sizes()
            if theirs and theirs[-1] not in ours:
                raise taken
            if names and not theirs:
                raise InputError(f"{remote.url} holds other files. Give another checkpoint.mirror.")
            self._writers = text = json.dumps([*ours, self._token])
            replace_text(file, text)
            if theirs:
                remote.replace(WRITERS, text.encode())
            elif not remote.create(WRITERS, text.encode()):
                raise taken
            for name in (name for name in first_files if name not in names):
                remote.replace(name, cleaned(name, first_files[name].encode()))
        for left in self._folder.root.glob(f"{SCRATCH}*"):  # By a process that was killed.
            shutil.rmtree(left, ignore_errors=True)
        self._thread.start()

    def update(self) -> None:
        self._wanted.set()

    def close(self) -> None:
        """Waits for the last upload, unless it keeps failing."""
        if self._thread.is_alive():
            self._closing.set()
            self._wanted.set()
            self._thread.join()

    def finish(self) -> None:
        """As `close`, but it is an error if the mirror lacks the run's end."""
        self.close()
        if self._lacks:
            raise RunError(f"{self._remote.url} lacks the run's end: {self._lacks}")

    def _follow(self) -> None:
        failures, last_tries, url = 0, _LAST_TRIES, self._remote.url
        while self._wanted.wait():
            self._wanted.clear()
            last = self._closing.is_set()
            try:
                if failures:
                    self._remote.connect()
                self._copy()
            except _TakenOver:
                self._lacks = f"another process has taken it over. {self._folder.path} has it all."
                self._say(f"Another process has taken over {url}, so this one no longer writes it.")
                return
            except Exception as error:  # Each storage library has its own.
                failures, last_tries = failures + 1, last_tries - last
                if not last_tries:
                    self._lacks = (
                        f"{gist(error)}. {self._folder.path} has it all, and this uploads it: "
                        f"r2d2 train --resume {shlex.quote(str(self._folder.path))}"
                    )
                    self._say(f"Giving up on {url}.")
                    return
                if failures.bit_count() == 1:
                    self._say(f"Cannot upload to {url} ({gist(error)}). It will be tried again.")
                self._closing.wait(min(_FIRST_PAUSE * 2 ** min(failures - 1, 9), _LONGEST_PAUSE))
                self._wanted.set()
                continue
            if failures:
                self._say(f"{url} is up to date again.")
            if last:
                return
            failures = 0

    def _copy(self) -> None:
        folder, there = self._folder, self._remote.sizes()
        self._check_writer()
        with tempfile.TemporaryDirectory(dir=folder.root, prefix=SCRATCH) as scratch:
            wanted, replay = self._set_aside(Path(scratch), there)
            for file in folder.own_files():
                self._send_changed(file, str(file.relative_to(folder.root)), there)
            for name in replay:
                self._remote.write(name, Path(scratch, name).read_bytes())
            for name in wanted:
                self._check_writer()
                changed = cleaned_checkpoint(Path(scratch, name))
                for file in sorted(Path(scratch, name).iterdir(), key=_is_manifest):
                    send = self._remote.replace if _is_manifest(file) else self._remote.write
                    send(f"{name}/{file.name}", changed.get(file.name) or file.read_bytes())
        if folder.summary.exists():
            self._send_changed(folder.summary, folder.summary.name, there)
        self._prune()

    def _set_aside(self, scratch: Path, there: dict[str, int]) -> tuple[list[str], list[str]]:
        """Links what is to be sent, as the run may prune it meanwhile. Gives folders and replay."""
        folder = self._folder
        newest = checkpoints.listed(folder.checkpoints)[-1:]
        places = newest + checkpoints.set_aside(folder.best) + checkpoints.listed(folder.best)[-1:]
        places += checkpoints.for_good(folder.checkpoints)
        earlier = [
            x for old in folder.root.glob("earlier/*/checkpoints") for x in checkpoints.listed(old)
        ]
        places += earlier
        names = [str(place.relative_to(folder.root)) for place in dict.fromkeys(places)]
        wanted = [name for name in names if f"{name}/{checkpoints.MANIFEST}" not in there]
        files = [f"{name}/{x}" for name in wanted for x in checkpoints.files_of(folder.root / name)]
        needed = [
            place.parent.with_name("replay") / name
            for place in (newest + earlier) * self._with_replay
            for name in checkpoints.replay_named((place / "ranks.json").read_bytes())
        ]
        # Another rank's is not here, unless they share a disk.
        sizes = {str(x.relative_to(folder.root)): x.stat().st_size for x in needed if x.exists()}
        replay = [name for name, size in sizes.items() if there.get(name) != size]
        for name in files + replay:
            (scratch / name).parent.mkdir(parents=True, exist_ok=True)
            share_file(folder.root / name, scratch / name)
        return wanted, replay

    def _send_changed(self, file: Path, name: str, there: dict[str, int]) -> None:
        status = file.stat()
        state = status.st_size, status.st_mtime_ns
        only_grows = "/" in name and there.get(name) == status.st_size
        if (self._sent.get(name) != state or name not in there) and not only_grows:
            self._remote.replace(name, cleaned(name, file.read_bytes()))
            self._sent[name] = state

    def _prune(self) -> None:
        """It keeps two checkpoints with their replay, those kept for good, and the best policy."""
        remote, there = self._remote, self._remote.sizes()
        whole = whole_checkpoints(there)
        if not whole:  # Then nothing says which replay is needed.
            return

        def read(name: str) -> bytes:
            return remote.files.cat_file(remote.path(name))

        bests = whole_checkpoints(there, "best")
        ours = [f"best/{place.name}" for place in checkpoints.listed(self._folder.best)[-1:]]
        kept = {*whole[-2:], *([name for name in ours if name in bests] or bests[-1:])}
        for name in whole[:-2]:
            if json.loads(read(f"{name}/{checkpoints.MANIFEST}")).get("for_good"):
                kept.add(name)
        needed = {
            f"replay/{file}"
            for name in whole[-2:]
            for file in checkpoints.replay_named(read(f"{name}/ranks.json"))
        }
        gone = [x for x in there if re.fullmatch(_REPLAY, x) and x not in needed]
        saved = [x for x in there if re.match(rf"(checkpoints|best)/{checkpoints.NAME}/", x)]
        gone += [x for x in saved if x.rpartition("/")[0] not in kept]
        if gone:
            self._check_writer()
        for name in sorted(gone, key=lambda name: not _is_manifest(Path(name))):
            remote.files.rm_file(remote.path(name))
        for name in {name.rpartition("/")[0] for name in gone} - {"replay"}:
            with contextlib.suppress(OSError, ValueError):  # Only some stores have folders.
                remote.files.rmdir(remote.path(name))

    def _check_writer(self) -> None:
        theirs = writers_of(self._remote.read(WRITERS))
        if not theirs:  # It was emptied, and is filled again.
            self._remote.create(WRITERS, self._writers.encode())
        elif theirs[-1] != self._token:
            raise _TakenOver


def _is_manifest(file: Path) -> bool:
    return file.name == checkpoints.MANIFEST
