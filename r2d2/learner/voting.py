"""Gathers what has happened on this rank since the last round, and sums it over all ranks."""

import signal
import time
from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from r2d2.learner.hooks import Hooks
from r2d2.learner.progress import Vote
from r2d2.monitor.failure_log import FailureLog

if TYPE_CHECKING:
    from r2d2.learner.loop import Learner


class Voting:
    def __init__(self, learner: "Learner", hooks: Hooks) -> None:
        self._learner, self._hooks, self._failure_log = learner, hooks, FailureLog()
        seconds, intervals = learner.progress.seconds, learner.intervals
        self._started, self._reported = time.monotonic() - seconds, seconds
        self._saved = seconds - intervals.checkpoint * intervals.save_at_once

    def hold(self, staged: bool, env_steps: int) -> Vote:
        learner, hooks = self._learner, self._hooks
        outcomes = learner.feed.outcomes()
        learner.meters.episodes(outcomes, "episode")
        learner.coaches.observe(outcomes)
        first = self._scores() | self._clock() if learner.group.rank == 0 else {}
        failures = learner.actors.failures() + learner.updates.failures()
        self._failure_log.add(failures)
        own = Vote(
            staged and learner.updates.has_room() and not learner.evaluations.confirming,
            env_steps,
            len(outcomes),
            sum(outcome.total for outcome in outcomes),
            hooks.signal == signal.SIGINT,
            hooks.signal == signal.SIGTERM,
            hooks.asked_to_stop(),
            **Counter(failure.counter for failure in failures),
            **first,
            **hooks.saving(),
        )
        with learner.group.bounded(patient=True):
            return Vote(*learner.group.sum(np.array(own, np.float64)).tolist())

    def _scores(self) -> dict[str, float]:
        learner = self._learner
        progress, newest = learner.progress, learner.publisher.newest
        result = learner.evaluations.poll(learner.updates.version, learner.settle)
        if progress.score_name == "eval_return":
            if result:
                self._hooks.scored(result.score, result.updates, result.weights)
        elif newest and progress.score is not None:
            self._hooks.scored(progress.score, newest.version, newest.weights)
        if not result:
            return {}
        learner.meters.episodes(result.outcomes, "evaluation")
        return {"evaluated": 1.0, "eval_return": result.score, "confirmed": result.confirmed}

    def _clock(self) -> dict[str, float]:
        intervals, now = self._learner.intervals, time.monotonic() - self._started
        part = {"seconds": now}
        if now - self._reported >= intervals.report:
            part["report"], self._reported = 1, now
        if now - self._saved >= intervals.checkpoint:
            part["checkpoint"], self._saved = 1, now
        return part
