"""One simulator in a process of its own, as its actor sees it. No method waits for a reply."""

import math
import pickle
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from r2d2.config.environment import EnvSettings
from r2d2.envs.failures import BackOff, Failure
from r2d2.envs.hosts import plain_pickle
from r2d2.envs.hosts.payload import Payload
from r2d2.envs.hosts.simulator import Make, Simulator, seed_after_failure
from r2d2.envs.hosts.watchdog import overdue, timeouts
from r2d2.envs.plain import Begin, EpisodeSetup
from r2d2.system.kept import KeptProcess

NOTHING = object()


class Call(NamedTuple):
    function: Callable[[Simulator], Any]


class SimulatorProcess:
    def __init__(self, settings: EnvSettings, index: int, make: Make, seed: Any) -> None:
        self._payload = Payload.of((settings, index, make), settings)
        self._timeouts, self.failures = timeouts(settings), list[Failure]()
        self.back_off = BackOff(f"Environment {index}", "env_restarts", settings.max_failures)
        self._begin, self._seed = Begin(EpisodeSetup.first(settings)), seed  # The latest of each.
        self._request: Any = NOTHING  # The one that a reply is owed to.
        self._sent = False
        self._keeper: KeptProcess | None = None
        self.doing: str | None = None
        self._spawn()

    @property
    def owes(self) -> bool:
        return self._request is not NOTHING

    def send(self, request: Any) -> None:
        """An action, a Begin or a Call. A reply that is on its way is dropped."""
        if type(request) is Begin:
            self._begin, self._seed = request, self._seed if request.seed is None else request.seed
        self._request, self._sent = request, False
        if self._keeper and not self.doing:
            self._sent, kind = True, type(request)
            data = pickle.dumps(request) if kind in (Begin, Call) else plain_pickle.dumps(request)
            self._write("reset" if kind in (Begin, Call) else "step", data)

    def poll(self, readable: bool) -> Any:
        """The reply, or NOTHING. It restarts what fails."""
        now = time.monotonic()
        if self._keeper is None:
            if now >= self.back_off.due:
                self._spawn()
        elif readable or (now > self._deadline and self._line.poll()):
            return self._receive()
        elif now > self._deadline:
            self._fail(overdue(self.doing, self._timeouts[self.doing]))
        return NOTHING

    def ask_to_close(self) -> None:
        self._write(None, b"")

    def close(self, deadline: float = 0) -> str:
        """Ends its processes, and gives what they noted."""
        keeper, self._keeper, self.doing = self._keeper, None, None
        return keeper.close(deadline) if keeper else ""

    def _spawn(self) -> None:
        self._keeper = KeptProcess("r2d2.envs.hosts.process_main")
        self._line, self.descriptor = self._keeper.line, self._keeper.line.fileno()
        self._write("start", pickle.dumps((self._payload, self._seed)))

    def _write(self, doing: str | None, data: bytes) -> None:
        self.doing, self._deadline = doing, time.monotonic() + (self._timeouts[doing] or math.inf)
        if self._keeper:
            self._keeper.send(data)

    def _receive(self) -> Any:
        try:
            reply = pickle.loads(self._line.recv_bytes())
        except (EOFError, OSError):
            self._fail("")
            return NOTHING
        if isinstance(reply, Exception):
            raise reply
        self.doing, self._deadline, request = None, math.inf, self._request
        if not self._sent:
            if request is not NOTHING:
                self.send(request)
            return NOTHING
        self.back_off.worked(1, False)
        self._request, self._sent = NOTHING, False
        return reply

    def _fail(self, cause: str) -> None:
        noted = f"{self.close()}\n{cause}".strip()
        self.failures.append(self.back_off.failed(noted or "The simulator's process ended."))
        self._seed = seed_after_failure(self._seed)
        if type(self._request) is Call:
            self.send(self._request)
        elif self._request is not NOTHING:
            self.send(self._begin._replace(seed=self._seed, rebuild=False))
