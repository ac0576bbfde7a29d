"""The updates under way. Who makes them is the one difference between the learner's modes."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Protocol

from r2d2.learner.ahead import Ahead
from r2d2.learner.stages import UpdateResult
from r2d2.learner.trainer import Trainer
from r2d2.loop.progress import Progress
from r2d2.pipeline.feed import BatchInfo
from r2d2.pipeline.mixer import Mixed
from r2d2.processes.supervisor import Failure
from r2d2.ranks.group import Group


class Updates(Protocol):
    """Made by this rank, as below, or by `cluster/async_updates.py`."""

    applied: int  # In the whole run, as far as `finished` has seen.

    @property
    def version(self) -> int:
        """The updates that a copy of the learner's weights would have."""

    def prepare(self, stage: int) -> None:
        """Begins to compile for a later stage, by its place among the run's coming shapes."""

    def enter(self, stage: int) -> None:
        """The batches that are staged from now on are of that stage."""

    def has_room(self) -> bool: ...

    def launch(self, batch: BatchInfo) -> None:
        """Trains on the oldest staged batch."""

    def finished(self, launched: bool) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        """Those that have ended. It may wait for one, but not for long unless it `launched` it."""

    def settled(self) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        """Waits for all. The learner's state is then whole, and can be saved."""

    def failures(self) -> list[Failure]: ...

    def metrics(self) -> dict[str, float]: ...


class OwnUpdates:
    def __init__(
        self, trainers: Ahead[Trainer], group: Group, progress: Progress, lockstep: bool
    ) -> None:
        self._trainers = trainers
        self._trainer = trainers.first  # That of the newest batch.
        self._staged = deque[Trainer]()  # That of each batch that waits.
        self._group = group
        self._progress = progress
        self._lockstep = lockstep
        self._under_way: deque[tuple[Future[UpdateResult], BatchInfo]] = deque()
        self.applied = progress.counts["updates"]

    @property
    def version(self) -> int:
        return self.applied + len(self._under_way)

    def prepare(self, stage: int) -> None:
        self._trainers.begin(stage)

    def enter(self, stage: int) -> None:
        self._trainer = self._trainers[stage]

    def stage(self, mixed: Mixed) -> None:
        self._trainer.stage(mixed)
        self._staged.append(self._trainer)

    def clear(self) -> None:
        for trainer in {self._trainer, *self._staged}:
            trainer.clear()

    def has_room(self) -> bool:
        return True

    def close(self) -> None:
        with self._group.bounded(patient=True):
            self._trainers.close()

    def launch(self, batch: BatchInfo) -> None:
        trainer = self._staged.popleft()
        with self._group.bounded():
            if not self.version:
                trainer.prime(trainer.latest)
            self._under_way.append((trainer.launch(), batch))

    def finished(self, launched: bool) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        # A GPU gets its next update while it works on this one, unless this may be the last.
        ahead = launched and self._trainer.first.execution.queued and not self._lockstep
        return self._all_but(int(ahead and not self._progress.ends_at(self.version)))

    def settled(self) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        return self._all_but(0)

    def failures(self) -> list[Failure]:
        return []

    def metrics(self) -> dict[str, float]:
        return {}

    def _all_but(self, newest: int) -> Iterator[tuple[UpdateResult, BatchInfo]]:
        while len(self._under_way) > newest:
            result, batch = self._under_way.popleft()
            with self._group.bounded():
                update = result.result()
            self.applied += update.applied
            yield update, batch
