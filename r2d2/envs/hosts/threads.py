"""A host for simulators that mostly wait: each has a thread, so that their waits overlap.

A thread's step costs a fraction of a process's. But threads share all that is global, and no trial
can show that to be harmless, so simulators get them only with env.threads.
"""

import contextlib
import queue
import threading
import time
from typing import Any

from r2d2.envs.hosts.host import CLOSE_SECONDS, Gathering, Order, simulators_of
from r2d2.envs.hosts.process import Call
from r2d2.envs.hosts.simulator import CRASHES
from r2d2.envs.hosts.watchdog import pulse


class Threads(Gathering):
    """A simulator is built, stepped and closed by one thread, as graphics libraries need."""

    apart = "thread"

    def __init__(self, order: Order) -> None:
        super().__init__(order)
        self.simulators = simulators_of(order)
        self._requests = [queue.SimpleQueue[Any]() for _ in order.seeds]
        self._finished = queue.SimpleQueue[tuple[int, int, Any]]()
        self._owed = [0] * self.count  # The number of each one's latest request.
        self._answered = [0] * self.count
        self._threads = [
            threading.Thread(target=self._serve, args=[place], name=f"env-{index}", daemon=True)
            for place, index in enumerate(order.seeds)
        ]
        for thread in self._threads:
            thread.start()

    def close(self, keep: int = 0) -> None:
        for requests in self._requests[keep : self.count]:
            requests.put(None)
        deadline = time.monotonic() + CLOSE_SECONDS
        self.count = min(self.count, keep)
        for thread in self._threads[keep:]:
            thread.join(max(0, deadline - time.monotonic()))

    def _owes(self, place: int) -> bool:
        return self._answered[place] < self._owed[place]

    def _send(self, place: int, request: Any) -> None:
        self._owed[place] += 1
        self._requests[place].put((self._owed[place], request))

    def _replies(self) -> dict[int, Any]:
        self._gather(self._finished.qsize())
        replies: dict[int, Any] = {}
        while not (replies and self._finished.empty()):
            place, number, reply = self._finished.get()
            if isinstance(reply, BaseException):
                raise reply
            if number == self._owed[place]:
                replies[place] = reply
                self._answered[place] = number
        return replies

    def _serve(self, place: int) -> None:
        simulator = self.simulators[place]
        for number, request in iter(self._requests[place].get, None):
            try:
                with pulse.during("step"):
                    called = type(request) is Call
                    reply = request.function(simulator) if called else simulator.advance(request)
            except BaseException as error:
                reply = error
            self._finished.put((place, number, reply))
        with contextlib.suppress(*CRASHES):
            simulator.close()
