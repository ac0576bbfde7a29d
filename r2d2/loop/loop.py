"""The one learner loop."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from r2d2.data.segment import DROPS
from r2d2.errors import RunError
from r2d2.learner.stages import UpdateResult
from r2d2.learner.state import Policies
from r2d2.learner.trainer import Trainer
from r2d2.loop.actors import Actors
from r2d2.loop.hooks import Hooks, Intervals, Scorer
from r2d2.loop.meters import Meters
from r2d2.loop.progress import Progress, Vote
from r2d2.loop.publisher import Publisher
from r2d2.loop.updates import Updates
from r2d2.loop.voting import Voting
from r2d2.loop.widening import Widening
from r2d2.pipeline.feed import BatchInfo, Feed
from r2d2.processes.supervisor import Failure
from r2d2.ranks.group import Group
from r2d2.samplers.samplers import Samplers

# A rank without data still votes this often, so that all keep reporting and can stop.
_PATIENCE_SECONDS = 0.25


@dataclass
class LearnerLoop:
    policies: Policies
    trainer: Trainer
    updates: Updates
    feed: Feed
    actors: Actors
    group: Group
    progress: Progress
    validate: Callable[[], dict[str, float]]
    publisher: Publisher
    meters: Meters
    scorer: Scorer
    samplers: Samplers
    widening: Widening
    intervals: Intervals

    def __post_init__(self) -> None:
        self._in_vain = 0  # Updates in a row that changed nothing.
        self._followed = self.updates.version
        self._staged: BatchInfo | None = None

    def run(self, hooks: Hooks) -> str:
        """Trains until a limit, a signal or a request, and says which it was. It can run again."""
        meters = self.meters
        self.scorer.begin()
        voting = Voting(self.group, hooks, self.intervals, self.progress.seconds)
        reason = "stop.score" if self.scorer.solved else self.progress.limit_reached()
        vote: Vote | None = None
        while not reason:
            with meters.phase("waiting_for_data"):
                arrived = None if self._staged else self.feed.next(_PATIENCE_SECONDS)
            if arrived and arrived.staged:
                self._staged = arrived
            with meters.phase("voting"):
                vote = self._vote(voting, arrived.env_steps if arrived else 0)
            self.progress.add(vote, self.widening.shape.envs_growth)
            launched = vote.ready == self.group.size
            with meters.phase("train"):
                if self._staged and launched:
                    self._launch(self._staged)
                    self._staged = None
                self._count(self.updates.finished(launched))
            with meters.phase("publishing"):
                self._follow_up(launched)
            if launched:
                hooks.updated()
            reason = vote.interruption or self.progress.limit_reached() or vote.verdict
            if vote.report and not reason:
                with meters.phase("reporting"):
                    hooks.report(self.record())
            with meters.phase("checkpoint"):
                hooks.save(vote, begin=bool(vote.checkpoint and not reason))
        self.settle()
        interrupted = vote.interruption if vote else None
        return interrupted or self._conclude(voting) or reason

    def settle(self) -> int:
        """Waits for the updates under way, and gives the count of all."""
        self._count(self.updates.settled())
        return self.updates.applied

    def record(self) -> dict[str, Any]:
        """Every rank must call this together."""
        clock = self.progress.clock
        scheduled = self.policies.schedules.metrics(clock) | self.samplers.metrics(clock)
        scheduled |= self.widening.metrics()
        with self.group.bounded(patient=True):
            return self.meters.record() | self.validate() | scheduled | self.updates.metrics()

    def _vote(self, voting: Voting, env_steps: int) -> Vote:
        outcomes = self.feed.outcomes()
        self.meters.episodes(outcomes, "episode")
        self.samplers.observe(outcomes)
        if self.group.rank == 0:
            self.scorer.offer(outcomes, self.updates.version, self.settle)
        staged = self._staged is not None
        ready = staged and self.updates.has_room() and not self.scorer.pauses_training
        return voting.hold(ready, env_steps, outcomes, self._failures(), solved=self.scorer.solved)

    def _conclude(self, voting: Voting) -> str | None:
        """Rank 0 scores the final weights, while all keep voting. Gives what interrupted that."""

        def idle(concluded: bool = False) -> Vote:
            vote = voting.hold(False, 0, [], self._failures(), concluded=concluded)
            self.progress.add(vote._replace(seconds=self.progress.seconds))
            return vote

        if self.group.rank == 0:
            self.scorer.conclude(self.updates.applied, waiting=lambda: not idle().interruption)
        vote = idle(concluded=self.group.rank == 0)
        while not vote.concluded:
            vote = idle()
        return vote.interruption

    def _failures(self) -> list[Failure]:
        return self.actors.failures() + self.updates.failures()

    def _launch(self, batch: BatchInfo) -> None:
        lags = self.updates.version - batch.versions
        self.meters.mean("policy/lag", lags.sum(), len(lags))
        self.policies.schedules.follow(self.progress.clock)
        self.updates.launch(batch)
        self.widening.launched(self.progress.clock)

    def _count(self, finished: Iterator[tuple[UpdateResult, BatchInfo]]) -> None:
        for update, batch in finished:
            counts = {"updates": self.updates.applied - self.progress.counts["updates"]}
            self.progress.count(update.counts | counts | {"skipped_updates": update.skipped})
            self._check_for_progress(update)
            if update.applied:
                self.meters.trained(update.sums, update.by_policy)
                self.feed.mixer.update(batch.keys, batch.sources, update.priorities)
        self.progress.counts["updates"] = self.updates.applied  # A lost learner's may be in it.

    def _follow_up(self, launched: bool) -> None:
        """Tells the samplers and the actors of new weights."""
        before = self._followed
        now = self.updates.version
        every = self.intervals.publish
        if launched or now > before:
            self._followed = now
            self.samplers.learn(now)
            if not every or now // every > before // every:
                self.publisher.publish(self.actors, now)

    def _check_for_progress(self, update: UpdateResult) -> None:
        limit = self.intervals.max_skips
        dropped = any(update.counts[name] for name in DROPS) and not update.counts["trained_steps"]
        failed = update.skipped and not update.applied
        self._in_vain = self._in_vain + 1 if dropped or failed else 0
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
