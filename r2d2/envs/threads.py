"""A host for simulators that mostly wait: each has a thread, so that their waits overlap.

A thread's step costs a fraction of a process's. But threads share all that is global, so
simulators get them only after `undisturbed` has shown that this does no harm.
"""

import contextlib
import hashlib
import pickle
import queue
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from r2d2.config.environment import EnvSettings
from r2d2.envs import plain_pickle
from r2d2.envs.failures import Failure
from r2d2.envs.hosts import CLOSE_SECONDS, Gathering, failures_of
from r2d2.envs.process import Call
from r2d2.envs.simulator import CRASHES, Begin, Make, Simulator
from r2d2.envs.watchdog import pulse

_LEAST_RESULTS = 3  # Different ones. A shorter or duller trial would show no mix-up.


class Trial(NamedTuple):
    """The start of an episode, as one simulator played it alone."""

    begin: Begin
    steps: list[tuple[bytes, bytes]]  # Each action's pickle, and its result's `imprint`.


def imprint(result: Any) -> bytes:
    """Without `info`, which may hold the time."""
    return hashlib.sha256(plain_pickle.dumps(result[:4])).digest()


class Threads(Gathering):
    """A simulator is built, stepped and closed by one thread, as graphics libraries need."""

    apart = "thread"

    def __init__(
        self, settings: EnvSettings, indices: Sequence[int], make: Make, together: bool
    ) -> None:
        super().__init__(len(indices), together)
        self._simulators = [Simulator(settings, index, make) for index in indices]
        self._requests = [queue.SimpleQueue[Any]() for _ in indices]
        self._finished = queue.SimpleQueue[tuple[int, int, Any]]()
        self._owed = [0] * self.count  # The number of each one's latest request.
        self._answered = [0] * self.count
        self._threads = [
            threading.Thread(target=self._serve, args=[place], name=f"env-{index}", daemon=True)
            for place, index in enumerate(indices)
        ]
        for thread in self._threads:
            thread.start()

    def undisturbed(self, trial: Trial, seconds: float) -> bool:
        """Whether all repeat the trial at once. `seconds` is the time of a step.

        The first tries alone, so that the others are not built in vain. Every second one falls
        behind, or a result that is another's would look right.
        """
        reset, play = partial(_resets, trial), partial(_repeats, trial)
        telling = len({result for _, result in trial.steps}) >= _LEAST_RESULTS
        if not (telling and self.call(reset) and self.call(partial(play, 0))):
            return False
        pauses = [1.5 * seconds * (place % 2) for place in range(self.count)]
        return self._all([reset] * self.count) and self._all([partial(play, x) for x in pauses])

    def failures(self) -> list[Failure]:
        return failures_of(self._simulators)

    def close(self, keep: int = 0) -> None:
        for requests in self._requests[keep : self.count]:
            requests.put(None)
        deadline, self.count = time.monotonic() + CLOSE_SECONDS, min(self.count, keep)
        for thread in self._threads[keep:]:
            thread.join(max(0, deadline - time.monotonic()))

    def _all(self, functions: list[Callable[[Simulator], bool]]) -> bool:
        for place, function in enumerate(functions):
            self._send(place, Call(function))
        replies: dict[int, bool] = {}
        while len(replies) < self.count:
            replies |= self._replies()
        return all(replies.values())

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
                replies[place], self._answered[place] = reply, number
        return replies

    def _serve(self, place: int) -> None:
        simulator = self._simulators[place]
        for number, request in iter(self._requests[place].get, None):
            try:
                with pulse.during("step"):
                    called = type(request) is Call
                    reply = request.function(simulator) if called else simulator.advance(request)
            except BaseException as error:
                reply = error
            self._finished.put((place, number, reply))
        with contextlib.suppress(*CRASHES):  # The trial may have broken it.
            simulator.close()


def _resets(trial: Trial, simulator: Simulator) -> bool:
    with contextlib.suppress(*CRASHES):
        return bool(simulator.reset(trial.begin))
    return False


def _repeats(trial: Trial, pause: float, simulator: Simulator) -> bool:
    with contextlib.suppress(*CRASHES):
        for action, expected in trial.steps:
            with pulse.during("step"):
                result = simulator.env.step(pickle.loads(action))
            with pulse.during(None):
                time.sleep(pause)  # The actor reads it later too, and no other may change it.
            if imprint(result) != expected:
                return False
        return True
    return False
