"""Sends a run's settings, metrics and summary to experiment trackers.

Each tracker's client is in a process of its own, and a thread waits for it. So neither a slow
server nor the client's own work can hold training up.
"""

import contextlib
import json
import os
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from r2d2.errors import InputError
from r2d2.files.urls import without_logins
from r2d2.messages import say
from r2d2.monitor.jsonl import finite
from r2d2.processes.kept import KeptProcess
from r2d2.storage.atomic import replace_text
from r2d2.storage.run_folder import RunFolder

GROUP_VARIABLE = "R2D2_GROUP"
CHECK, _LOG = "check", "log"  # What a client's process is for.
_CLIENTS = "r2d2.monitor.tracker_clients"
_AT_ONCE = 50  # Records.
_CLOSE_SECONDS, _LONGEST_PAUSE = 30.0, 60.0


class TrackedRun(NamedTuple):
    id: str  # It stays through resumes.
    name: str
    group: str | None
    settings: dict[str, Any]
    clock: str
    folder: str


class Tracker:
    def __init__(
        self, name: str, run: TrackedRun, reached: int, note: Callable[[int], None]
    ) -> None:
        """An earlier start has sent the steps up to `reached`. `note` is told of later ones."""
        self._name, self._run, self._reached, self._note = name, run, reached, note
        self._waiting: deque[tuple[float, dict[str, Any]]] = deque()
        self._wanted, self._closing, self._done = threading.Event(), threading.Event(), False
        self._process: KeptProcess | None = None
        self.summary: dict[str, Any] | None = None
        self._wanted.set()
        self._thread = threading.Thread(target=self._follow, name=name, daemon=True)
        self._thread.start()

    def write(self, record: dict[str, Any]) -> None:
        if record[self._run.clock] > self._reached:
            numbers = {name: x for name, x in finite(record).items() if x is not None}
            self._waiting.append((time.time(), numbers))
        self._wanted.set()

    def close(self) -> None:
        self._closing.set()
        self._wanted.set()
        self._thread.join(_CLOSE_SECONDS)
        if not self._done:
            say(f"{self._name} lacks the end of this run. metrics.jsonl has it all.")
        if self._process:
            self._process.close(time.monotonic() + self._done)

    def _follow(self) -> None:
        failures = 0
        while not self._done and self._wanted.wait():
            self._wanted.clear()
            closing = self._closing.is_set()
            records = [self._waiting[index] for index in range(min(len(self._waiting), _AT_ONCE))]
            last = closing and len(records) == len(self._waiting)
            if problem := self._send(records, last):
                failures += 1
                if failures.bit_count() == 1:
                    say(f"Cannot reach {self._name} ({problem}). Training goes on.")
                if closing:
                    return
                self._closing.wait(min(2.0 ** min(failures, 9), _LONGEST_PAUSE))
            else:
                failures, self._done = 0, last
                if records:
                    self._note(records[-1][1][self._run.clock])
                for _ in records:
                    self._waiting.popleft()
            if failures or self._waiting or closing:
                self._wanted.set()

    def _send(self, records: list[Any], last: bool) -> str | None:
        """Gives what went wrong."""
        if not (process := self._process):
            self._process = process = KeptProcess(_CLIENTS)
            process.send(_LOG)
        try:
            process.send((self._name, self._run, records, last, self.summary))
            problem = process.line.recv()
        except (EOFError, OSError):
            self._process, problem = None, "its process ended"
            with contextlib.suppress(ValueError):  # `close` has come first.
                problem = process.close().rpartition("\n")[2] or problem
        return problem and without_logins(problem)


def check_trackers(names: list[str]) -> None:
    """Refuses an MLflow that could never take the run."""
    if "mlflow" in names:
        with contextlib.closing(KeptProcess(_CLIENTS)) as process:
            process.send(CHECK)
            with contextlib.suppress(EOFError):
                if process.line.poll(_CLOSE_SECONDS) and (problem := process.line.recv()):
                    raise InputError(f"log.trackers: {without_logins(problem)}")


def start_trackers(
    names: list[str],
    settings: dict[str, Any],
    clock: str,
    folder: RunFolder,
    stack: contextlib.ExitStack,
) -> dict[str, Tracker]:
    """tracking.json has the run's id, its group, and how far each tracker has got."""
    if not names:
        return {}
    if not folder.tracking.exists():
        about: dict[str, Any] = {"id": uuid.uuid4().hex, "group": os.environ.get(GROUP_VARIABLE)}
        replace_text(folder.tracking, json.dumps(about))
    about, root = json.loads(folder.tracking.read_text()), folder.root.resolve()
    reached, lock = about.setdefault("reached", {}), threading.Lock()

    def note(name: str, step: int) -> None:
        with lock, contextlib.suppress(OSError):
            reached[name] = step
            replace_text(folder.tracking, json.dumps(about))

    run = TrackedRun(about["id"], root.name, about["group"], settings, clock, str(root))
    trackers = {x: Tracker(x, run, reached.get(x, -1), partial(note, x)) for x in names}
    for tracker in trackers.values():
        stack.callback(tracker.close)
    return trackers
