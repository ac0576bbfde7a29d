"""Starts, watches and scores real runs, for the benchmarks beside this file."""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import psutil

from r2d2.monitor import jsonl

R2D2 = [sys.executable, "-m", "r2d2"]
SIMULATORS = Path(__file__).resolve().with_name("simulators.py")


class Run:
    def __init__(self, folder: Path, config: str, settings: dict[str, Any], *more: str) -> None:
        self.folder, self.log = folder, folder.with_name(f"{folder.name}.log")
        self._arguments, self._settings = [config, *more], settings
        self.launcher: list[str] = []  # What the command starts with.
        folder.parent.mkdir(parents=True, exist_ok=True)

    @contextlib.contextmanager
    def started(self, changes: dict[str, Any] | None = None) -> Iterator[psutil.Popen]:
        """Starts or resumes it. Whatever still runs at the end is killed."""
        settings = self._settings | (changes or {})
        overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
        command = [
            *self.launcher,
            *R2D2,
            "train",
            *self._arguments,
            *overrides,
            "--resume-or-start",
        ]
        command += ["--run-dir", str(self.folder)]
        with self.log.open("a") as log:
            self._process = process = psutil.Popen(command, stdout=log, stderr=log)
        try:
            yield process
        finally:
            if process.poll() is None:
                for member in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.Error):
                        member.kill()
            process.wait()

    def finish(self, changes: dict[str, Any] | None = None) -> dict[str, Any]:
        with self.started(changes) as process:
            if process.wait():
                sys.exit(f"The run failed. See {self.log}")
        return json.loads((self.folder / "summary.json").read_text())

    def wait_until(self, condition: Callable[[], Any], pause: float = 0.1) -> None:
        deadline = time.monotonic() + 180
        while not condition():
            if self._process.poll() is not None or time.monotonic() > deadline:
                sys.exit(f"The run has ended or is stuck. See {self.log}")
            time.sleep(pause)

    def records(self) -> list[dict[str, Any]]:
        return jsonl.read(self.folder / "metrics.jsonl")

    def latest(self, name: str) -> Any:
        return (self.records() or [{}])[-1].get(name, 0)

    def rate(self, warm_up: float) -> float:
        """Steps a second, from this many seconds after the first update."""
        warm = next(record["seconds"] for record in self.records() if record["updates"]) + warm_up
        first, *_, last, _ = [x for x in self.records() if x["seconds"] >= warm]  # The end saves.
        return (last["env_steps"] - first["env_steps"]) / (last["seconds"] - first["seconds"])

    def score(self, *overrides: str) -> float:
        return self.evaluate(*overrides)["mean_return"]

    def evaluate(self, *arguments: str) -> dict[str, Any]:
        command = [*R2D2, "eval", str(self.folder), *arguments, "--seed=9000", "--json"]
        return json.loads(subprocess.check_output(command))
