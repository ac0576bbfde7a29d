"""One environment in a process of its own, as its actor sees it. No method waits for a reply."""

import math
import pickle
import time
from typing import Any, NamedTuple

from r2d2.config.environment import EnvSettings
from r2d2.envs.batch import Directions
from r2d2.envs.failures import BackOff, Failure
from r2d2.envs.payload import Payload
from r2d2.envs.plain_step import MARK
from r2d2.envs.watchdog import overdue, timeouts
from r2d2.system import seeds
from r2d2.system.kept import KeptProcess


class Reset(NamedTuple):
    seed: int
    masked: bool = False  # `info` has masks, though maybe not at an episode's start.
    trial: bool = False  # Find that out first.


class Request(NamedTuple):
    work: Any  # A Reset, or an action.
    directions: Directions | None  # Where it begins an episode.


class EnvProcess:
    def __init__(self, settings: EnvSettings, index: int, failures: list[Failure]) -> None:
        self._payload, self._timeouts = Payload.of((settings, index), settings), timeouts(settings)
        self.directions: Directions | None = None
        self._back_off = BackOff(f"Environment {index}", "env_restarts", settings.max_failures)
        self._failures = failures
        self._reset, self._reset_owed, self._ended = Reset(index), False, False
        self._keeper: KeptProcess | None = None
        self.doing: str | None = None  # What it owes a reply to.
        self._spawn()

    def reset(self, request: Reset) -> None:
        """A reply that is on its way is dropped."""
        self._reset, self._reset_owed = request, True
        if self._keeper and not self.doing:
            self._send_reset()

    def step(self, action: bytes) -> None:
        if self._ended:
            self._send("reset", Request(action, self.directions))
        else:
            self._send("step", action)

    def poll(self, readable: bool) -> Any:
        """A plain step, or its row, reward, outcomes and spec, or None. It restarts what fails."""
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
        return keeper.close(deadline) if keeper else ""

    def _spawn(self) -> None:
        self._keeper = KeptProcess("r2d2.envs.process_main")
        self.line, self.descriptor = self._keeper.line, self._keeper.line.fileno()
        self._send("start", self._payload)

    def _send_reset(self) -> None:
        self._reset_owed = False
        self._send("reset", Request(self._reset, self.directions))

    def _send(self, doing: str | None, request: Any) -> None:
        self.doing, self._deadline = doing, time.monotonic() + (self._timeouts[doing] or math.inf)
        if self._keeper:
            self._keeper.send(request)

    def _receive(self) -> Any:
        try:
            reply: Any = self.line.recv_bytes()
        except (EOFError, OSError):
            self._fail("")
            return None
        reply = reply if reply.startswith(MARK) else pickle.loads(reply)
        if isinstance(reply, Exception):
            raise reply
        self.doing, self._deadline = None, math.inf
        if self._reset_owed:
            self._send_reset()
            return None
        if reply:
            self._ended = type(reply) is not bytes and bool(reply[0]["last"][0])
            self._back_off.worked(1, self._ended)
        return reply

    def _fail(self, cause: str) -> None:
        noted = f"{self.close()}\n{cause}".strip()
        self._failures.append(self._back_off.failed(noted or "The simulator's process ended."))
        self._reset = self._reset._replace(seed=seeds.derive(self._reset.seed, "restart"))
        self._reset_owed = True
