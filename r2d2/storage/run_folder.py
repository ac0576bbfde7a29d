"""The folder of one run, and the lock that keeps a second run out of it."""

import contextlib
import json
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from r2d2.errors import InputError
from r2d2.files.paths import HeldFolder, checked_output
from r2d2.storage.atomic import replace_text, share_file
from r2d2.storage.checkpoints import listed
from r2d2.storage.lock import Lock


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path  # As the user named it.
        self._place(path.absolute())
        self._made = False
        self._lock = Lock(path.absolute() / ".lock")
        self._record: tuple[str, str] | None = None

    def _place(self, root: Path) -> None:
        self.root = root
        self.config = root / "config.yaml"
        self.metrics = root / "metrics.jsonl"
        self.summary = root / "summary.json"
        self.checkpoints = root / "checkpoints"
        self.best = root / "best"
        self.tensorboard = root / "tensorboard"
        self.replay = root / "replay"
        self.episodes = root / "episodes"
        self.starts_file = root / "starts.json"
        self.tracking = root / "tracking.json"
        self._stop = root / "STOP"

    def own_files(self) -> list[Path]:
        """What the run has written beside checkpoints and replay. All else is the user's."""
        found = [self.config, self.starts_file, self.metrics, self.tracking]
        found += self.tensorboard.glob("events.out.tfevents.*")
        found += self.tensorboard.glob("plugins/profile/*/*.xplane.pb")
        found += (x for x in self.episodes.glob("*.npz") if re.fullmatch(r"rank-\d+-\d+", x.stem))
        return sorted(filter(Path.is_file, found))

    def earlier(self, updates: int) -> "RunFolder":
        """Where the checkpoint of this update and its replay go, if the simulator then changes."""
        return RunFolder(self.root / "earlier" / f"updates-{updates}")

    def share_replay(self, names: Iterable[str], other: "RunFolder") -> None:
        """Gives the other folder those of these files that are on this host."""
        for name in names:
            if (self.replay / name).exists() and not (other.replay / name).exists():
                other.replay.mkdir(parents=True, exist_ok=True)
                share_file(self.replay / name, other.replay / name)

    def hold(self) -> None:
        """Makes the folder, and from now on follows it wherever it is moved."""
        self._held = HeldFolder(self.root)
        self._place(self._held.path)

    def make_again(self) -> None:
        """If it was deleted under the run, the next checkpoint makes a whole run of it again."""
        if self._held.make_again():
            self._write_record()
            self._lock = Lock(self.root.resolve() / ".lock")
            self._lock.acquire()

    def in_the_way(self) -> Path | None:
        """What a new run would overwrite or remove, or could not write past."""
        files = [self.config, self.metrics, self.summary, self._stop, self.best]
        files += [*listed(self.checkpoints), self.checkpoints / ".partial"]
        folders = self.checkpoints, self.tensorboard, self.replay, self.episodes
        found = [x for x in files if x.exists()] + [x for x in folders if x.is_file()]
        return self.path / found[0].relative_to(self.root) if found else None

    @classmethod
    def fresh(cls, name: str) -> "RunFolder":
        stem = Path("runs") / f"{name}-{time.strftime('%Y%m%d-%H%M%S')}"
        path, number = stem, 1
        while True:
            try:
                path.mkdir(parents=True)
                folder = cls(path)
                folder._made = True
                return folder
            except FileExistsError:
                number += 1
                path = stem.with_name(f"{stem.name}-{number}")
            except OSError as error:
                raise InputError(f"Cannot make {path}: {error.strerror}. Use --run-dir.") from None

    @property
    def holds_run(self) -> bool:
        return self.starts_file.is_file()

    def claim(self) -> None:
        checked_output(self.path, "--run-dir", folder=True)
        try:
            self._made |= not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            free = self._lock.held or self._lock.acquire()
        except OSError as error:
            raise InputError(f"Cannot use {self.path} for a run: {error.strerror}.") from None
        if not free:
            raise InputError(
                f"Another run is using {self.path}. End it with `r2d2 stop`, or use another folder."
            )
        if self.holds_run:
            self._stop.unlink(missing_ok=True)

    def release(self) -> None:
        if self._lock.held:
            if self.holds_run:
                self._stop.unlink(missing_ok=True)
            self._lock.release()
            with contextlib.suppress(OSError):
                if self._made and [entry.name for entry in self.root.iterdir()] in ([], [".lock"]):
                    (self.root / ".lock").unlink(missing_ok=True)
                    self.root.resolve().rmdir()  # The run never began.

    def in_use(self) -> bool:
        return self._lock.in_use()

    def ask_to_stop(self) -> None:
        self._stop.touch()

    def asked_to_stop(self) -> bool:
        return self._stop.exists()

    def starts(self) -> list[dict[str, Any]]:
        try:
            return list(json.loads(self.starts_file.read_text())) if self.holds_run else []
        except (ValueError, TypeError):
            raise InputError(f"{self.starts_file} is damaged. Restore it from a backup.") from None

    def record_start(self, config: str, start: dict[str, Any]) -> None:
        self._record = json.dumps([*self.starts(), start], indent=2), config
        self._write_record()

    def _write_record(self) -> None:
        for file, text in zip((self.starts_file, self.config), self._record or (), strict=True):
            replace_text(file, text)
