"""The one learner loop."""

import signal
import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from r2d2.config.errors import RunError
from r2d2.learner.actors import Actors
from r2d2.learner.evaluations import Evaluations
from r2d2.learner.group import Group
from r2d2.learner.meters import Meters
from r2d2.learner.progress import DROPS, Progress, Vote
from r2d2.learner.state import LearnerState
from r2d2.learner.step import TrainStep, Update
from r2d2.monitor.warnings import FailureLog
from r2d2.pipeline.feed import Feed, Ticket

# A rank without data still votes this often, so that all keep reporting and can stop.
_PATIENCE_SECONDS = 0.25


class Host(Protocol):
    """The run around the loop."""

    @property
    def signal(self) -> int | None: ...

    def asked_to_stop(self) -> bool: ...

    def updated(self) -> None: ...

    def report(self, record: dict[str, Any]) -> None: ...

    def checkpoint(self) -> None: ...


@dataclass
class Learner:
    state: LearnerState
    step: TrainStep
    feed: Feed
    actors: Actors
    group: Group
    progress: Progress
    validate: Callable[[], dict[str, float]]
    total_envs: int

    def run(self, host: Host) -> str:
        """Trains until a limit, a signal or a request, and says which it was."""
        self._begin()
        meters, ticket = self._meters, None
        reason = self.progress.limit_reached()
        while not reason:
            with meters.phase("waiting_for_data"):
                arrived = None if ticket else self.feed.next(_PATIENCE_SECONDS)
            if arrived and arrived.staged:
                ticket = arrived
            with meters.phase("voting"):
                vote = self._vote(host, ticket is not None, arrived.env_steps if arrived else 0)
            self.progress.add(vote)
            solved = self.progress.limit_reached() == "stop.score"
            if ticket and vote.ready == self.group.size and not solved:
                self._update(ticket)
                ticket = None
                host.updated()
            reason = _interruption(vote) or self.progress.limit_reached()
            if vote.report and not reason:
                with meters.phase("reporting"):
                    host.report(self.record())
            if vote.checkpoint and not reason:
                with meters.phase("checkpoint"):
                    host.checkpoint()
        return reason

    def publish(self, wait: bool = False) -> None:
        version = self.progress.counts["updates"]
        self.actors.publish(version, lambda: self.state.release(version, self.total_envs), wait)

    def record(self) -> dict[str, Any]:
        """Every rank must call this together."""
        learned = self.step.means(self._meters.sums) | self.validate()
        return self._meters.record() | learned | self.state.scheduled_values(self.progress.clock)

    def _begin(self) -> None:
        config, progress = self.state.config, self.progress
        self._meters = Meters(progress, self.feed, self.group)
        updates = progress.counts["updates"]
        self._evaluations = Evaluations(config, self.actors, self.state.flat_weights, updates)
        self._started = time.monotonic() - progress.seconds
        self._reported = self._saved = progress.seconds
        self._in_vain, self._failure_log = 0, FailureLog()

    def _update(self, ticket: Ticket) -> None:
        meters, counts, config = self._meters, self.progress.counts, self.state.config
        with meters.phase("train"):
            self.state.follow_schedules(self.progress.clock)
            update = self.step()
        lags = counts["updates"] - ticket.versions
        meters.mean("policy/lag", lags.sum(), len(lags))
        counts["updates"] += update.applied
        counts["skipped_updates"] += update.skipped
        for name, count in update.counts.items():
            counts[name] += count
        self._check_for_progress(update)
        if update.applied:
            meters.sums = meters.sums + update.sums
            self.feed.mixer.update(update.keys, update.priorities)
        due = update.applied and counts["updates"] % config.learner.publish_every == 0
        if due or config.actors.lockstep:
            with meters.phase("publishing"):
                self.publish()

    def _check_for_progress(self, update: Update) -> None:
        limit = self.state.config.learner.max_skips
        dropped = any(update.counts[name] for name in DROPS) and not update.counts["trained_steps"]
        self._in_vain = self._in_vain + 1 if dropped or not update.applied else 0
        if self._in_vain >= limit and dropped:
            raise RunError(
                f"The filters dropped every segment of {limit} batches in a row. Raise "
                "filter.max_age or filter.max_kl."
            )
        if self._in_vain >= limit:
            raise RunError(
                f"The loss or its gradient was not finite in {limit} updates in a row; none was "
                "applied. Look for huge rewards or observations, or lower optimizer.learning_rate."
            )

    def _vote(self, host: Host, ready: bool, env_steps: int) -> Vote:
        outcomes = self.feed.outcomes()
        self._meters.episodes(outcomes, "episode")
        first = self._first_ranks_part() if self.group.rank == 0 else {}
        failures = self.actors.failures()
        self._failure_log.add(failures)
        own = Vote(
            ready and not self._evaluations.confirming,
            env_steps,
            len(outcomes),
            sum(outcome.total for outcome in outcomes),
            host.signal == signal.SIGINT,
            host.signal == signal.SIGTERM,
            host.asked_to_stop(),
            **Counter(failure.counter for failure in failures),
            **first,
        )
        return Vote(*self.group.sum(np.array(own, np.float64)).tolist())

    def _first_ranks_part(self) -> dict[str, float]:
        config, part = self.state.config, dict[str, float]()
        outcomes = self._evaluations.poll(self.progress.counts["updates"])
        if outcomes:
            self._meters.episodes(outcomes, "evaluation")
            part |= {"evaluated": 1.0, "eval_return": float(np.mean([x.total for x in outcomes]))}
        now = part["seconds"] = time.monotonic() - self._started
        if now - self._reported >= config.log.every_seconds:
            part["report"], self._reported = 1, now
        if now - self._saved >= config.checkpoint.every_seconds:
            part["checkpoint"], self._saved = 1, now
        return part


def _interruption(vote: Vote) -> str | None:
    flags = {"SIGINT": vote.sigint, "SIGTERM": vote.sigterm, "request": vote.asked}
    return next((name for name, flag in flags.items() if flag), None)
