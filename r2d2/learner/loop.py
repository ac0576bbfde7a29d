"""The one learner loop."""

import signal
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from r2d2.learner.actors import Actors
from r2d2.learner.coaches import Coaches
from r2d2.learner.evaluations import Evaluations
from r2d2.learner.meters import Meters
from r2d2.learner.progress import DROPS, Progress, Vote
from r2d2.learner.publisher import Publisher
from r2d2.learner.step import TrainStep, Update
from r2d2.learner.team import State, TeamStep
from r2d2.monitor.failure_log import FailureLog
from r2d2.pipeline.feed import BatchInfo, Feed
from r2d2.system.errors import RunError
from r2d2.system.group import Group

# A rank without data still votes this often, so that all keep reporting and can stop.
_PATIENCE_SECONDS = 0.25


class Hooks(Protocol):
    """The run around the loop."""

    @property
    def signal(self) -> int | None: ...

    def asked_to_stop(self) -> bool: ...

    def updated(self) -> None: ...

    def scored(self, score: float, updates: int, weights: np.ndarray) -> None: ...

    def report(self, record: dict[str, Any]) -> None: ...

    def saving(self) -> dict[str, float]:
        """This rank's part of the vote on a checkpoint that is under way."""

    def save(self, vote: Vote, begin: bool) -> None:
        """Takes that checkpoint further, and begins a new one if asked."""


class Intervals(NamedTuple):
    publish: int  # Updates. 0 is lock-step, which publishes after a skipped one too.
    report: float  # Seconds.
    checkpoint: float
    max_skips: int
    save_at_once: bool = False  # A first checkpoint does not wait for its time.


@dataclass
class Learner:
    state: State
    step: TrainStep | TeamStep
    feed: Feed
    actors: Actors
    group: Group
    progress: Progress
    validate: Callable[[], dict[str, float]]
    publisher: Publisher
    evaluations: Evaluations
    coaches: Coaches
    intervals: Intervals
    _under_way: deque[tuple[Future[Update], BatchInfo]] = field(default_factory=deque)

    def run(self, hooks: Hooks) -> str:
        """Trains until a limit, a signal or a request, and says which it was."""
        self._begin()
        meters, staged = self._meters, None
        reason = self.progress.limit_reached()
        while not reason:
            with meters.phase("waiting_for_data"):
                arrived = None if staged else self.feed.next(_PATIENCE_SECONDS)
            if arrived and arrived.staged:
                staged = arrived
            with meters.phase("voting"):
                vote = self._vote(hooks, staged is not None, arrived.env_steps if arrived else 0)
            self.progress.add(vote)
            solved = self.progress.limit_reached() == "stop.score"
            if staged and vote.ready == self.group.size and not solved:
                self._update(staged)
                staged = None
                hooks.updated()
            else:
                self.settle()
            reason = _interruption(vote) or self.progress.limit_reached()
            if vote.report and not reason:
                with meters.phase("reporting"):
                    hooks.report(self.record())
            with meters.phase("checkpoint"):
                hooks.save(vote, begin=bool(vote.checkpoint and not reason))
        self.settle()
        return reason

    def settle(self, leave: int = 0) -> None:
        """Waits for all but the newest `leave` of the updates under way, and counts them."""
        while len(self._under_way) > leave:
            result, batch = self._under_way.popleft()
            with self._meters.phase("train"), self.group.bounded():
                update = result.result()
            self.progress.count(
                update.counts | {"updates": update.applied, "skipped_updates": update.skipped}
            )
            self._check_for_progress(update)
            if update.applied:
                self._meters.trained(update.sums, update.by_policy)
                self.feed.mixer.update(batch.keys, batch.sources, update.priorities)

    def record(self) -> dict[str, Any]:
        """Every rank must call this together."""
        clock = self.progress.clock
        scheduled = self.state.schedules.metrics(clock) | self.coaches.metrics(clock)
        return self._meters.record() | self.validate() | scheduled

    def _begin(self) -> None:
        progress = self.progress
        self._meters = Meters(progress, self.feed, self.group)
        self._started = time.monotonic() - progress.seconds
        self._reported = self._saved = progress.seconds
        self._saved -= self.intervals.checkpoint * self.intervals.save_at_once
        self._in_vain, self._failure_log = 0, FailureLog()

    @property
    def _version(self) -> int:
        """Of the weights, once the updates under way are applied."""
        return self.progress.counts["updates"] + len(self._under_way)

    def _update(self, batch: BatchInfo) -> None:
        before, every = self._version, self.intervals.publish
        self._meters.mean("policy/lag", (before - batch.versions).sum(), len(batch.versions))
        with self._meters.phase("train"), self.group.bounded():
            if not before:
                self.step.prime()
            self.state.schedules.follow(self.progress.clock)
            self._under_way.append((self.step.launch(), batch))
        # A GPU gets its next update while it works on this one, unless this may be the last.
        ahead = self.step.execution.queued and every and not self.progress.ends_at(self._version)
        self.settle(leave=bool(ahead))
        self.coaches.confer(self._version)
        if not every or (self._version != before and self._version % every == 0):
            with self._meters.phase("publishing"):
                self.publisher.publish(self.actors, self._version)

    def _check_for_progress(self, update: Update) -> None:
        limit = self.intervals.max_skips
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

    def _vote(self, hooks: Hooks, ready: bool, env_steps: int) -> Vote:
        outcomes = self.feed.outcomes()
        self._meters.episodes(outcomes, "episode")
        self.coaches.observe(outcomes)
        first = self._first_ranks_part(hooks) if self.group.rank == 0 else {}
        failures = self.actors.failures()
        self._failure_log.add(failures)
        own = Vote(
            ready and not self.evaluations.confirming,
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
        return Vote(*self.group.sum(np.array(own, np.float64)).tolist())

    def _first_ranks_part(self, hooks: Hooks) -> dict[str, float]:
        part: dict[str, float] = {}
        progress, newest = self.progress, self.publisher.newest
        if result := self.evaluations.poll(self._version):
            self._meters.episodes(result.outcomes, "evaluation")
            part |= {"evaluated": 1.0, "eval_return": result.score, "confirmed": result.confirmed}
        if progress.score_name == "eval_return":
            if result:
                hooks.scored(result.score, result.updates, result.weights)
        elif newest and progress.score is not None:
            hooks.scored(progress.score, newest.version, newest.weights)
        now = part["seconds"] = time.monotonic() - self._started
        if now - self._reported >= self.intervals.report:
            part["report"], self._reported = 1, now
        if now - self._saved >= self.intervals.checkpoint:
            part["checkpoint"], self._saved = 1, now
        return part


def _interruption(vote: Vote) -> str | None:
    flags = {"SIGINT": vote.sigint, "SIGTERM": vote.sigterm, "request": vote.asked}
    return next((name for name, flag in flags.items() if flag), None)
