"""Updates made by asynchronous learners, as the process that feeds them sees them.

That process keeps a copy of the store's state. Actors' weights, evaluations and checkpoints are
taken from the copy, and a store that is lost starts again from it.
"""

import time
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any

from r2d2.cluster.async_workers import AsyncWorker, AsyncWorkers
from r2d2.cluster.workers import ray
from r2d2.learner.async_learner import StoreLost
from r2d2.learner.async_store import Replica
from r2d2.learner.stages import UpdateResult
from r2d2.learner.state import Policies
from r2d2.learner.trainer import Trainer
from r2d2.loop.progress import Progress
from r2d2.pipeline.feed import BatchInfo
from r2d2.pipeline.mixer import Mixed
from r2d2.processes.supervisor import HEALTHY_STEPS, Failure

_PATIENCE_SECONDS = 0.25
_WHOLE_EVERY_SECONDS = 2.0  # How old the optimizer's state may be when a new store takes it.


class AsyncUpdates:
    def __init__(
        self,
        workers: AsyncWorkers,
        policies: Policies,
        trainer: Trainer,
        progress: Progress,
        timeout: float,
    ) -> None:
        self._workers, self._replica, self._trainer = workers, Replica(policies), trainer
        self._progress, self._timeout, self._steered = progress, timeout, policies.schedules.steered
        self._batches, self.applied = deque[tuple[Mixed, int]](), progress.counts["updates"]
        self.clear = self._batches.clear
        self._stage = self._coming = 0
        self._under_way: dict[AsyncWorker, BatchInfo] = {}
        self._primed, self._loaded, self._whole_at = self.applied > 0, False, 0.0
        self._staleness: list[int] = []
        self._found: list[tuple[UpdateResult, BatchInfo]] = []  # Not yet in `applied`.
        self._current: set[AsyncWorker] = set()  # The learner whose update has ended last.

    @property
    def version(self) -> int:
        return self.applied

    def prepare(self, stage: int) -> None:
        self._coming = stage

    def enter(self, stage: int) -> None:
        self._stage = stage

    def stage(self, mixed: Mixed) -> None:
        self._batches.append((mixed, self._stage))

    def wait_for_learners(self) -> None:
        """Until each is built, or has no room."""
        while not all(x.built or (x.worker and x.worker.waiting()) for x in self._workers.members):
            self._collect(_PATIENCE_SECONDS)

    def has_room(self) -> bool:
        last = self._progress.ends_at(self.applied + len(self._under_way) + len(self._found))
        return not last and self._workers.store.idle and any(x.idle for x in self._workers.learners)

    def launch(self, batch: BatchInfo) -> None:
        mixed, stage = self._batches.popleft()
        store = self._workers.store
        if not self._primed:
            self._primed = True
            self._trainer.prime(mixed)
        if not self._loaded:
            self._ask_store("load", self._replica.read(whole=True))
            self._loaded, self._current = store.built, set()
        if self._loaded:
            # The one that has been idle longest, so that one that is lost is soon found.
            learner = next(own for own in self._workers.learners if own.idle)
            self._workers.learners.append(
                self._workers.learners.pop(self._workers.learners.index(learner))
            )
            reach = partial(_call, store.worker.handle)
            clock, behind = self._progress.clock, learner not in self._current
            about = clock, behind, self._steered, (stage, self._coming)
            learner.begin(self._timeout, "train", reach, mixed, *about)
            self._under_way[learner] = batch

    def finished(self, launched: bool) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        waits = not (launched or self.has_room())
        self._collect(_PATIENCE_SECONDS * waits)
        if waits and self._batches and self.has_room():
            return iter(())  # The learner that has become free gets its batch first.
        due = time.monotonic() - self._whole_at > _WHOLE_EVERY_SECONDS
        return self._counted(whole=due) if self._found or due else iter(())

    def settled(self) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        while self._under_way:
            self._collect(_PATIENCE_SECONDS)
        return self._counted(whole=True)

    def failures(self) -> list[Failure]:
        return self._workers.failures()

    def metrics(self) -> dict[str, float]:
        ages, self._staleness = self._staleness, []
        found: dict[str, float] = {"async/learners": sum(x.built for x in self._workers.learners)}
        if ages:
            found |= {"async/staleness": sum(ages) / len(ages), "async/max_staleness": max(ages)}
        return found

    def close(self) -> None:
        self._workers.close()

    def _counted(self, whole: bool) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        self._copy_store(whole)
        found, self._found = self._found, []
        return iter(found)

    def _collect(self, timeout: float) -> None:
        for member in self._workers.done(timeout):
            update, batch = member.take(), self._under_way.pop(member, None)
            self._current.discard(member)
            if update and batch:
                self._found.append((update, batch))
                self._current = {member}
                self._staleness += update.staleness
                for own in member, self._workers.store:
                    own.worked(HEALTHY_STEPS // 100)
        if late := [x for x in self._under_way if time.monotonic() > x.deadline]:
            loaded = self._loaded
            self._copy_store(whole=False)  # It may be the store that holds them up.
            for learner in late if self._loaded == loaded else []:
                learner.give_up()
                del self._under_way[learner]

    def _copy_store(self, whole: bool) -> None:
        if self._loaded and (snapshot := self._ask_store("snapshot", whole)):
            self._replica.write(snapshot)
            self.applied = snapshot.updates
            self._whole_at = time.monotonic() if whole else self._whole_at

    def _ask_store(self, *call: Any) -> Any:
        store, result = self._workers.store, None
        store.begin(self._timeout, *call)
        if ray.wait([store.ticket], timeout=self._timeout)[0]:
            result = store.take()
        else:
            store.give_up()
        if not store.built:
            self._loaded = False
            for learner in self._under_way:  # Each now gets an error from it.
                learner.deadline = time.monotonic() + self._timeout
        return result


def _call(store: Any, *call: Any) -> Any:
    """Runs in a learner. What went wrong in the store is for its owner to find."""
    try:
        return ray.get(store.call.remote(*call))
    except ray.exceptions.RayError:
        raise StoreLost from None
