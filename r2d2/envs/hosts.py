"""Where simulators run: in this process, or each in its own. A host knows nothing of their kind."""

import select
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, Protocol

from r2d2.config.environment import EnvSettings
from r2d2.envs.failures import Failure
from r2d2.envs.process import NOTHING, Call, SimulatorProcess
from r2d2.envs.simulator import Make, Simulator
from r2d2.envs.watchdog import pulse

_POLL_SECONDS = 0.05
CLOSE_SECONDS = 1.5
# Of the mean time between a simulator's replies. Waiting so long makes rows of several, and a row
# costs about as much whatever its size.
_GATHER_SHARE = 0.03


class Host(Protocol):
    count: int
    together: bool  # `exchange` waits for all.
    apart: str  # What each simulator has of its own: a "process", a "thread" or "".

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        """Sends `Simulator.advance` its requests. Gives the places that are ready, with replies."""

    def call(self, function: Callable[[Simulator], Any]) -> Any:
        """Runs it on the first simulator, wherever that is."""

    def failures(self) -> list[Failure]: ...

    def close(self, keep: int = 0) -> None:
        """Closes all simulators but the first `keep`."""


def failures_of(simulators: Sequence[Simulator]) -> list[Failure]:
    """Those since the last call."""
    return [own.failures.pop(0) for own in simulators for _ in range(len(own.failures))]


class Local:
    together, apart = True, ""

    def __init__(self, settings: EnvSettings, indices: Sequence[int], make: Make) -> None:
        self._simulators = [Simulator(settings, index, make) for index in indices]
        self.count = len(indices)

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        with pulse.during("step"):
            own = self._simulators
            return places, [own[n].advance(x) for n, x in zip(places, requests, strict=True)]

    def call(self, function: Callable[[Simulator], Any]) -> Any:
        return function(self._simulators[0])

    def failures(self) -> list[Failure]:
        return failures_of(self._simulators)

    def close(self, keep: int = 0) -> None:
        for own in self._simulators[keep:]:
            own.close()
        self.count = min(self.count, keep)


class Gathering:
    """Simulators that work at the same time, and whose replies are gathered into rows."""

    def __init__(self, count: int, together: bool) -> None:
        self.count, self.together = count, together
        self._turn_seconds, self._replied_at = 0.0, time.monotonic()
        self._held: dict[int, Any] = {}  # Replies that came during a `call`.

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        for place, request in zip(places, requests, strict=True):
            self._send(place, request)
            self._held.pop(place, None)
        replies, self._held = self._held or self._replies(), {}
        while self.together and len(replies) < len(places):
            replies |= self._replies()
        began, self._replied_at = self._replied_at, time.monotonic()
        turn = min(self._replied_at - began, _POLL_SECONDS) * self.count
        self._turn_seconds += (turn - len(replies) * self._turn_seconds) / (8 * self.count)
        ready = sorted(replies)
        return ready, [replies[place] for place in ready]

    def call(self, function: Callable[[Simulator], Any]) -> Any:
        while self._owes(0):
            self._held |= self._replies()
        self._send(0, Call(function))
        while 0 not in (replies := self._replies()):
            self._held |= replies
        self._held |= {place: reply for place, reply in replies.items() if place}
        return replies[0]

    def _gather(self, ready: int) -> None:
        if not self.together and ready < self.count // 4:
            time.sleep(min(_GATHER_SHARE * self._turn_seconds, _POLL_SECONDS))

    def _owes(self, place: int) -> bool:
        raise NotImplementedError

    def _send(self, place: int, request: Any) -> None:
        """A reply that is on its way is dropped."""
        raise NotImplementedError

    def _replies(self) -> dict[int, Any]:
        """Waits for at least one."""
        raise NotImplementedError


class Processes(Gathering):
    apart = "process"

    def __init__(
        self, settings: EnvSettings, indices: Sequence[int], make: Make, together: bool
    ) -> None:
        super().__init__(len(indices), together)
        self._tend_at = 0.0
        self._failures: list[Failure] = []
        self._processes: list[SimulatorProcess] = []
        try:
            self._processes.extend(
                map(partial(SimulatorProcess, settings, make, self._failures), indices)
            )
        except BaseException:
            self.close()
            raise

    def failures(self) -> list[Failure]:
        found, self._failures[:] = list(self._failures), []
        return found

    def close(self, keep: int = 0) -> None:
        closed, self._processes[keep:] = self._processes[keep:], []
        for process in closed:
            process.ask_to_close()
        deadline, self.count = time.monotonic() + CLOSE_SECONDS, len(self._processes)
        for process in closed:
            process.close(deadline)

    def _owes(self, place: int) -> bool:
        return self._processes[place].owes

    def _send(self, place: int, request: Any) -> None:
        self._processes[place].send(request)

    def _replies(self) -> dict[int, Any]:
        while True:
            owing = {own.descriptor: n for n, own in enumerate(self._processes) if own.doing}
            poll = select.poll()
            for descriptor in owing:
                poll.register(descriptor, select.POLLIN)
            self._gather(len(poll.poll(0)))
            ready = {owing[descriptor] for descriptor, _ in poll.poll(1000 * _POLL_SECONDS)}
            places: Iterable[int] = ready
            if (now := time.monotonic()) > self._tend_at:  # For those that are late or have failed.
                places, self._tend_at = range(self.count), now + _POLL_SECONDS
            polled = {place: self._processes[place].poll(place in ready) for place in places}
            if replies := {place: x for place, x in polled.items() if x is not NOTHING}:
                return replies
