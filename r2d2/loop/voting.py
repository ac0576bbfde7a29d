"""Gathers what has happened on this rank since the last round, and sums it over all ranks."""

import signal
import time
from collections import Counter
from collections.abc import Sequence

import numpy as np

from r2d2.envs.streams import Outcome
from r2d2.loop.hooks import Hooks, Intervals
from r2d2.loop.progress import Vote
from r2d2.monitor.failure_log import FailureLog
from r2d2.processes.supervisor import Failure
from r2d2.ranks.group import Group


class Voting:
    def __init__(self, group: Group, hooks: Hooks, intervals: Intervals, seconds: float) -> None:
        """The run has trained for `seconds` before."""
        self._group = group
        self._hooks = hooks
        self._intervals = intervals
        self._failure_log = FailureLog()
        self._started = time.monotonic() - seconds
        self._reported = seconds
        self._saved = seconds - intervals.checkpoint * intervals.save_at_once

    def hold(
        self,
        ready: bool,
        env_steps: int,
        outcomes: Sequence[Outcome],
        failures: Sequence[Failure],
        **more: float,
    ) -> Vote:
        hooks = self._hooks
        self._failure_log.add(failures)
        own = Vote(
            ready,
            env_steps,
            len(outcomes),
            sum(outcome.total for outcome in outcomes),
            hooks.signal == signal.SIGINT,
            hooks.signal == signal.SIGTERM,
            hooks.asked_to_stop(),
            hooks.called_off(),
            train_failed_episodes=sum(outcome.failed for outcome in outcomes),
            **Counter(failure.counter for failure in failures),
            **more,
            **(self._clock() if self._group.rank == 0 else {}),
            **hooks.saving(),
        )
        with self._group.bounded(patient=True):
            return Vote(*self._group.sum(np.array(own, np.float64)).tolist())

    def _clock(self) -> dict[str, float]:
        intervals = self._intervals
        now = time.monotonic() - self._started
        part = {"seconds": now}
        if now - self._reported >= intervals.report:
            part["report"] = 1
            self._reported = now
        if now - self._saved >= intervals.checkpoint:
            part["checkpoint"] = 1
            self._saved = now
        return part
