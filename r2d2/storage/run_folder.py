"""The folder of one run, and the lock that keeps a second run out of it."""

import json
import time
from pathlib import Path
from typing import Any

from r2d2.storage.atomic import replace_text
from r2d2.storage.lock import Lock
from r2d2.system.errors import InputError


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.config = path / "config.yaml"
        self.metrics = path / "metrics.jsonl"
        self.summary = path / "summary.json"
        self.checkpoints = path / "checkpoints"
        self.tensorboard = path / "tensorboard"
        self.replay = path / "replay"
        self.episodes = path / "episodes"
        self._starts = path / "starts.json"
        self._made = False
        self._stop = path / "STOP"
        self._lock = Lock(path / ".lock")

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
        return self._starts.is_file()

    def claim(self) -> None:
        try:
            self._made |= not self.path.exists()
            self.path.mkdir(parents=True, exist_ok=True)
            free = self._lock.acquire()
        except OSError as error:
            raise InputError(f"Cannot use {self.path} for a run: {error.strerror}.") from None
        if not free:
            raise InputError(
                f"Another run is using {self.path}. End it with `r2d2 stop`, or use another folder."
            )
        self._stop.unlink(missing_ok=True)

    def release(self) -> None:
        if self._lock.held:
            self._stop.unlink(missing_ok=True)
            self._lock.release()
            if self._made and [entry.name for entry in self.path.iterdir()] in ([], [".lock"]):
                (self.path / ".lock").unlink(missing_ok=True)
                self.path.rmdir()  # The run never began.

    def in_use(self) -> bool:
        return self._lock.in_use()

    def ask_to_stop(self) -> None:
        self._stop.touch()

    def asked_to_stop(self) -> bool:
        return self._stop.exists()

    def starts(self) -> list[dict[str, Any]]:
        try:
            return list(json.loads(self._starts.read_text())) if self.holds_run else []
        except (ValueError, TypeError):
            raise InputError(f"{self._starts} is damaged. Restore it from a backup.") from None

    def record_start(self, config: str, start: dict[str, Any]) -> None:
        replace_text(self._starts, json.dumps([*self.starts(), start], indent=2))
        replace_text(self.config, config)
