"""One simulator in a process of its own, as its actor sees it. No method waits for a reply."""

import math
import pickle
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from r2d2.config.environment import EnvSettings
from r2d2.envs.hosts import plain_pickle
from r2d2.envs.hosts.payload import Payload
from r2d2.envs.hosts.simulator import Make, Simulator, role_of, seed_after_failure
from r2d2.envs.hosts.watchdog import overdue, timeouts
from r2d2.envs.plain import Begin, EpisodeSetup
from r2d2.processes.kept import KeptProcess
from r2d2.processes.supervisor import Supervisor

NOTHING = object()


class Call(NamedTuple):
    function: Callable[[Simulator], Any]


class SimulatorProcess:
    def __init__(self, settings: EnvSettings, index: int, make: Make, seed: Any) -> None:
        self._payload = Payload.of((settings, index, make), settings)
        self._timeouts = timeouts(settings)
        self._begin = Begin(EpisodeSetup.first(settings))  # The latest.
        self._seed = seed  # The latest.
        self._request: Any = NOTHING  # The one that a reply is owed to.
        self._sent = False
        self.doing: str | None = None
        self.supervisor = Supervisor(role_of(settings, index), self._new_process)
        self.supervisor.start()

    @property
    def owes(self) -> bool:
        return self._request is not NOTHING

    def send(self, request: Any) -> None:
        """An action, a Begin or a Call. A reply that is on its way is dropped."""
        if type(request) is Begin:
            self._begin = request
            if request.seed is not None:
                self._seed = request.seed
        process = self.supervisor.worker
        self._request = request
        self._sent = process is not None and not self.doing
        if not self._sent:
            return
        if type(request) in (Begin, Call):
            self._ask(process, "reset", pickle.dumps(request))
        else:
            self._ask(process, "step", plain_pickle.dumps(request))

    def poll(self, readable: bool) -> Any:
        """The reply, or NOTHING. It restarts what fails."""
        process = self.supervisor.worker
        if process is None:
            self.supervisor.present()
            return NOTHING
        late = time.monotonic() > self._deadline
        if readable or (late and process.line.poll()):
            return self._receive(process)
        if late:
            self._fail(overdue(self.doing, self._timeouts[self.doing]))
        return NOTHING

    def ask_to_close(self) -> None:
        if self.supervisor.worker:
            self._ask(self.supervisor.worker, None, b"")

    def close(self, deadline: float = 0) -> str:
        """Ends its processes, and gives what they noted."""
        process = self.supervisor.worker
        self.supervisor.worker = None
        self.doing = None
        return process.close(deadline) if process else ""

    def _new_process(self, restarts: int) -> KeptProcess:
        process = KeptProcess("r2d2.envs.hosts.process_main")
        self.descriptor = process.line.fileno()
        self._ask(process, "start", pickle.dumps((self._payload, self._seed)))
        return process

    def _ask(self, process: KeptProcess, doing: str | None, data: bytes) -> None:
        self.doing = doing
        self._deadline = time.monotonic() + (self._timeouts[doing] or math.inf)
        process.send(data)

    def _receive(self, process: KeptProcess) -> Any:
        try:
            reply = pickle.loads(process.line.recv_bytes())
        except (EOFError, OSError):
            self._fail("")
            return NOTHING
        if isinstance(reply, Exception):
            raise reply
        self.doing = None
        self._deadline = math.inf
        if not self._sent:  # The reply is to its start, or to a request that was dropped.
            if self.owes:
                self.send(self._request)
            return NOTHING
        self.supervisor.worked(1)
        self._request = NOTHING
        self._sent = False
        return reply

    def _fail(self, cause: str) -> None:
        noted = f"{self.close()}\n{cause}".strip()
        self.supervisor.lost(noted or "The simulator's process ended.")
        self._seed = seed_after_failure(self._seed)
        if type(self._request) is Call:
            self.send(self._request)
        elif self.owes:
            self.send(self._begin._replace(seed=self._seed, rebuild=False))
