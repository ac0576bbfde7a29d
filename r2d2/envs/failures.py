"""When to restart a part that has failed, and when to give up on it."""

import time
from typing import NamedTuple

from r2d2.system.errors import RunError

_FIRST_DELAY, _LONGEST_DELAY = 0.05, 60.0
# A part that took this many steps has recovered, even if no episode has ended.
HEALTHY_STEPS = 10_000


class Failure(NamedTuple):
    counter: str  # env_restarts, actor_restarts, store_restarts or learner_restarts.
    part: str
    cause: str


class GaveUp(RunError):
    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class BackOff:
    """Counts one part's failures in a row. Each doubles the least time between its starts."""

    def __init__(self, part: str, counter: str, limit: int) -> None:
        self._part, self._counter, self._limit = part, counter, limit
        self._in_a_row = self._steps = 0
        self.due = time.monotonic()  # Of its latest start, or of the next one after a failure.

    def worked(self, steps: int, finished_episode: bool) -> None:
        self._steps += steps
        if finished_episode or self._steps >= HEALTHY_STEPS:
            self._in_a_row = 0

    def failed(self, cause: str) -> Failure:
        self._in_a_row, self._steps, cause = self._in_a_row + 1, 0, cause.strip()
        if self._in_a_row >= self._limit:
            raise GaveUp(
                f"{cause}\n{self._part} failed {self._in_a_row} times in a row. Fix the cause "
                "above, or raise env.max_failures, and resume.",
                cause,
            )
        delay = min(_FIRST_DELAY * 2 ** min(self._in_a_row - 1, 20), _LONGEST_DELAY)
        self.due = max(time.monotonic(), self.due + delay)
        return Failure(self._counter, self._part, cause)

    def wait(self) -> None:
        time.sleep(max(0.0, self.due - time.monotonic()))
