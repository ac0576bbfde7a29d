"""One environment in a process of its own, as its actor sees it. No method waits for a reply."""

import contextlib
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.config.settings import EnvSettings
from r2d2.envs.failures import BackOff, Failure
from r2d2.envs.payload import Payload
from r2d2.envs.watchdog import overdue, timeouts
from r2d2.system import seeds


class EnvProcess:
    def __init__(self, settings: EnvSettings, index: int, failures: list[Failure]) -> None:
        self._payload, self._timeouts = (
            Payload.of((settings, index), settings.id),
            timeouts(settings),
        )
        self._back_off = BackOff(f"Environment {index}", "env_restarts", settings.max_failures)
        self._failures = failures
        self._seed, self._reset_owed, self._ended = index, False, False
        self._keeper: subprocess.Popen[bytes] | None = None
        self.doing: str | None = None  # What it owes a reply to.
        self._spawn()

    def reset(self, seed: int) -> None:
        """A reply that is on its way is dropped."""
        self._seed, self._reset_owed = seed, True
        if self._keeper and not self.doing:
            self._send_reset()

    def step(self, action: Sequence[np.ndarray]) -> None:
        self._send("reset" if self._ended else "step", action)

    def poll(self, readable: bool) -> Any:
        """Its row, reward, outcomes and spec, or None. It also restarts what has failed."""
        now = time.monotonic()
        if self._keeper is None:
            if now >= self._back_off.due:
                self._spawn()
        elif readable or (now > self._deadline and self.line.poll()):
            return self._receive()
        elif now > self._deadline:
            self._fail(overdue(self.doing, self._timeouts[self.doing]))
        return None

    def ask_to_close(self) -> None:
        if self._keeper:
            self._send(None, None)

    def close(self, deadline: float = 0) -> str:
        """Ends its processes, and gives what they noted."""
        keeper, self._keeper, self.doing = self._keeper, None, None
        if keeper is None:
            return ""
        with contextlib.suppress(subprocess.TimeoutExpired):
            keeper.wait(max(0, deadline - time.monotonic()))
        with contextlib.suppress(subprocess.TimeoutExpired):  # Stuck in the kernel.
            keeper.communicate(timeout=10)
        with self.line, self._notes:
            self._notes.seek(0)
            return self._notes.read().decode(errors="replace")

    def _spawn(self) -> None:
        self.line, theirs = multiprocessing.Pipe()
        self._notes = tempfile.TemporaryFile()  # noqa: SIM115
        descriptors = theirs.fileno(), self._notes.fileno()
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-P", "-m", "r2d2.envs.process_main", *map(str, descriptors)],
                stdin=subprocess.PIPE,
                stdout=2,  # Standard output is for results.
                pass_fds=descriptors,
                start_new_session=True,
                env={"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
                | dict(os.environ, PYTHONPATH=os.pathsep.join(map(os.path.abspath, sys.path))),
            )
        self._send("start", self._payload)

    def _send_reset(self) -> None:
        self._reset_owed = False
        self._send("reset", int(self._seed))

    def _send(self, doing: str | None, request: Any) -> None:
        self.doing, self._deadline = doing, time.monotonic() + (self._timeouts[doing] or math.inf)
        with contextlib.suppress(OSError):  # It has died, which the next read shows.
            self.line.send(request)

    def _receive(self) -> Any:
        try:
            reply = self.line.recv()
        except (EOFError, OSError):
            self._fail("")
            return None
        if isinstance(reply, Exception):
            raise reply
        self.doing, self._deadline = None, math.inf
        if self._reset_owed:
            self._send_reset()
            return None
        if reply:
            self._ended = bool(reply[0]["last"][0])
            self._back_off.worked(1, self._ended)
        return reply

    def _fail(self, cause: str) -> None:
        noted = f"{self.close().strip()}\n{cause}".strip()
        self._failures.append(self._back_off.failed(noted or "The simulator's process ended."))
        self._seed, self._reset_owed = seeds.derive(self._seed, "restart"), True
