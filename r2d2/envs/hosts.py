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
_CLOSE_SECONDS = 1.5
# Of the mean time between a simulator's replies. Waiting so long makes rows of several, and a row
# costs about as much whatever its size.
_GATHER_SHARE = 0.08


class Host(Protocol):
    count: int
    together: bool  # `exchange` waits for all.

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        """Sends `Simulator.advance` its requests. Gives the places that are ready, with replies."""

    def call(self, function: Callable[[Simulator], Any]) -> Any:
        """Runs it on the first simulator, wherever that is."""

    def failures(self) -> list[Failure]: ...

    def close(self, keep: int = 0) -> None:
        """Closes all simulators but the first `keep`."""


class Local:
    together = True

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
        found = [failure for own in self._simulators for failure in own.failures]
        for own in self._simulators:
            own.failures.clear()
        return found

    def close(self, keep: int = 0) -> None:
        for own in self._simulators[keep:]:
            own.close()
        self.count = min(self.count, keep)


class Processes:
    def __init__(
        self, settings: EnvSettings, indices: Sequence[int], make: Make, together: bool
    ) -> None:
        self.count, self.together, self._tend_at = len(indices), together, 0.0
        self._turn_seconds, self._replied_at = 0.0, time.monotonic()
        self._failures: list[Failure] = []
        self._processes: list[SimulatorProcess] = []
        self._held: dict[int, Any] = {}  # Replies that came during a `call`.
        try:
            self._processes.extend(
                map(partial(SimulatorProcess, settings, make, self._failures), indices)
            )
        except BaseException:
            self.close()
            raise

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        for place, request in zip(places, requests, strict=True):
            self._processes[place].send(request)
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
        while self._processes[0].owes:
            self._held |= self._replies()
        self._processes[0].send(Call(function))
        while 0 not in (replies := self._replies()):
            self._held |= replies
        self._held |= {place: reply for place, reply in replies.items() if place}
        return replies[0]

    def failures(self) -> list[Failure]:
        found, self._failures[:] = list(self._failures), []
        return found

    def close(self, keep: int = 0) -> None:
        closed, self._processes[keep:] = self._processes[keep:], []
        for process in closed:
            process.ask_to_close()
        deadline, self.count = time.monotonic() + _CLOSE_SECONDS, len(self._processes)
        for process in closed:
            process.close(deadline)

    def _replies(self) -> dict[int, Any]:
        """Waits for at least one."""
        while True:
            owing = {own.descriptor: n for n, own in enumerate(self._processes) if own.doing}
            poll = select.poll()
            for descriptor in owing:
                poll.register(descriptor, select.POLLIN)
            if not self.together and len(poll.poll(0)) < self.count // 4:
                time.sleep(min(_GATHER_SHARE * self._turn_seconds, _POLL_SECONDS))
            ready = {owing[descriptor] for descriptor, _ in poll.poll(1000 * _POLL_SECONDS)}
            places: Iterable[int] = ready
            if (now := time.monotonic()) > self._tend_at:  # For those that are late or have failed.
                places, self._tend_at = range(self.count), now + _POLL_SECONDS
            polled = {place: self._processes[place].poll(place in ready) for place in places}
            if replies := {place: x for place, x in polled.items() if x is not NOTHING}:
                return replies
