"""Where simulators run: in this process, or each in its own."""

import select
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

from r2d2.config.environment import EnvSettings
from r2d2.envs.hosts.process import NOTHING, Call, SimulatorProcess
from r2d2.envs.hosts.simulator import Make, Simulator
from r2d2.envs.hosts.watchdog import pulse
from r2d2.processes.supervisor import Failure

_POLL_SECONDS = 0.05
CLOSE_SECONDS = 1.5
# Of the mean time between a simulator's replies. Waiting so long makes rows of several, and a row
# costs about as much whatever its size.
_GATHER_SHARE = 0.03


class Order(NamedTuple):
    """The simulators that a host is to run."""

    settings: EnvSettings
    make: Make
    seeds: dict[int, Any]  # The first seed of each, by its run-wide index.
    together: bool  # Rows are to be of all of them, whichever is ready first.


class Host:
    apart = ""  # What each simulator has of its own: a "process", a "thread" or "".

    def __init__(self, order: Order) -> None:
        self.order = order
        self.count = len(order.seeds)
        self.simulators: list[Any] = []

    @property
    def together(self) -> bool:
        """Whether `exchange` waits for all."""
        return self.order.together or not self.apart

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        """Sends `Simulator.advance` its requests. Gives the places that are ready, with replies."""
        raise NotImplementedError

    def call(self, function: Callable[[Simulator], Any]) -> Any:
        """Runs it on the first simulator, wherever that is."""
        raise NotImplementedError

    def close(self, keep: int = 0) -> None:
        """Closes all simulators but the first `keep`."""
        raise NotImplementedError

    def recovered(self, place: int) -> None:
        """That simulator has finished an episode, so its failures before are forgiven."""
        self.simulators[place].supervisor.worked(recovered=True)

    def failures(self) -> list[Failure]:
        """Those since the last call."""
        return [failure for own in self.simulators for failure in own.supervisor.failures()]

    def in_processes(self) -> "Host":
        """Takes this host's place, unless its simulators have their own processes already."""
        return self if self.apart == "process" else Processes(self._handed_over())

    def anew(self, make: Make) -> "Host":
        """Takes this host's place, with simulators that are built in another way."""
        return type(self)(self._handed_over()._replace(make=make))

    def _handed_over(self) -> Order:
        seeds = dict(list(self.order.seeds.items())[: self.count])
        self.close()
        return self.order._replace(seeds=seeds)


class Local(Host):
    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self.simulators = simulators_of(order)

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        with pulse.during("step"):
            own = self.simulators
            return places, [own[n].advance(x) for n, x in zip(places, requests, strict=True)]

    def call(self, function: Callable[[Simulator], Any]) -> Any:
        return function(self.simulators[0])

    def close(self, keep: int = 0) -> None:
        for own in self.simulators[keep:]:
            own.close()
        self.count = min(self.count, keep)


def simulators_of(order: Order) -> list[Simulator]:
    """Each is built when it is first needed."""
    return [Simulator(order.settings, x, order.make, seed) for x, seed in order.seeds.items()]


class Gathering(Host):
    """Simulators that work at the same time, and whose replies are gathered into rows."""

    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self._turn_seconds = 0.0
        self._replied_at = time.monotonic()
        self._held: dict[int, Any] = {}  # Replies that came during a `call`.

    def exchange(self, places: list[int], requests: Sequence[Any]) -> tuple[list[int], list[Any]]:
        for place, request in zip(places, requests, strict=True):
            self._send(place, request)
            self._held.pop(place, None)
        replies = self._held or self._replies()
        self._held = {}
        while self.together and len(replies) < len(places):
            replies |= self._replies()
        began = self._replied_at
        self._replied_at = time.monotonic()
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

    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self._tend_at = 0.0
        try:
            for index, seed in order.seeds.items():
                self.simulators.append(SimulatorProcess(order.settings, index, order.make, seed))
        except BaseException:
            self.close()
            raise

    def close(self, keep: int = 0) -> None:
        closed = self.simulators[keep:]
        self.simulators[keep:] = []
        for process in closed:
            process.ask_to_close()
        deadline = time.monotonic() + CLOSE_SECONDS
        self.count = len(self.simulators)
        for process in closed:
            process.close(deadline)

    def _owes(self, place: int) -> bool:
        return self.simulators[place].owes

    def _send(self, place: int, request: Any) -> None:
        self.simulators[place].send(request)

    def _replies(self) -> dict[int, Any]:
        while True:
            owing = {own.descriptor: n for n, own in enumerate(self.simulators) if own.doing}
            poll = select.poll()
            for descriptor in owing:
                poll.register(descriptor, select.POLLIN)
            self._gather(len(poll.poll(0)))
            ready = {owing[descriptor] for descriptor, _ in poll.poll(1000 * _POLL_SECONDS)}
            places: Iterable[int] = ready
            if (now := time.monotonic()) > self._tend_at:  # For those that are late or have failed.
                places = range(self.count)
                self._tend_at = now + _POLL_SECONDS
            polled = {place: self.simulators[place].poll(place in ready) for place in places}
            if replies := {place: x for place, x in polled.items() if x is not NOTHING}:
                return replies
