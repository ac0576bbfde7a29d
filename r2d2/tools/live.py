"""Keeps a run's actors and learner between stretches of learning."""

import contextlib
from pathlib import Path
from typing import Any

from r2d2.config.layers import ConfigSource, Overrides
from r2d2.processes.signals import Signals
from r2d2.run.start.opening import Opened, open_run
from r2d2.run.training import Training


class LiveRun:
    """It starts when it is first to learn. After a failure or a `close`, it resumes."""

    def __init__(self, source: ConfigSource | None, overrides: Overrides, folder: Path) -> None:
        """Without a `source`, the folder holds a run already."""
        self._source = source
        self._overrides = overrides
        self._folder = folder
        self._stack = contextlib.ExitStack()
        self._started: tuple[Opened, Training] | None = None
        self._summary: dict[str, Any] | None = None  # Of the stretch that it has ended in order.

    def learn(self, more: int | None) -> dict[str, Any]:
        self._summary = None
        with Signals().installed() as signals, contextlib.chdir("."):
            try:
                if not self._started and (finished := self._start()):
                    self.close()
                    return finished
                assert self._started
                training = self._started[1]
                self._summary = training.learn(signals, more)
            except BaseException:  # It has saved what it could, and its parts may be in any state.
                self.close()
                raise
        training.check(self._summary)
        return self._summary

    def close(self) -> None:
        started, summary = self._started, self._summary
        self._started = self._summary = None
        with self._stack:
            if started and summary:
                started[1].end(summary)
        if started and summary:
            started[0].finish_mirror()
            started[1].check(summary | {"stopped_by": "request"})

    def _start(self) -> dict[str, Any] | None:
        """Gives the summary, if the run has reached a limit of its config already."""
        resume = self._source is None
        opened = open_run(self._source, self._overrides, self._folder, resume, self._stack)
        if opened.finished:
            return opened.finished
        self._started = opened, Training(opened, [], self._stack)
        if self._source is not None:
            self._source, self._overrides = None, {}  # The folder has them now.
        return None
