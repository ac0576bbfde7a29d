"""Moves data from the actors to the staging area: in two threads, or on demand."""

import queue
import threading
import time
from collections import deque
from collections.abc import Callable, Set
from typing import NamedTuple, Protocol

import numpy as np

from r2d2.data.episodes import Episode
from r2d2.data.segment import Paid
from r2d2.data.spec import Arrays
from r2d2.envs.streams import Outcome
from r2d2.pipeline.mixer import DEMO, Mixed, Mixer
from r2d2.pipeline.queue import Closed, SegmentQueue
from r2d2.pipeline.rollout import RolloutSource

_POLL_SECONDS = 0.2
_NONE = np.zeros(0, np.int64)


class BatchInfo(NamedTuple):
    """Stands for one round of the mix."""

    staged: bool  # False while replay fills.
    env_steps: int
    versions: np.ndarray = _NONE  # Of the weights behind each segment that an actor made.
    keys: np.ndarray = _NONE  # As in `Mixed`.
    sources: np.ndarray = _NONE


class Staging(Protocol):
    """Where batches wait for their update."""

    def stage(self, mixed: Mixed, /) -> None: ...

    def clear(self) -> None: ...


class Feed:
    """The form without threads: `next` does the reader's and the mixer's work itself."""

    def __init__(
        self,
        source: RolloutSource,
        segments: SegmentQueue,
        mixer: Mixer,
        stager: Staging,
        clock: Callable[[], int],
        save_episode: Callable[[Episode], None],
    ) -> None:
        self.queue, self.mixer = segments, mixer
        self._source, self._stager, self._clock = source, stager, clock
        self._save_episode = save_episode
        self._outcomes: deque[Outcome] = deque()
        self.timings: deque[dict[str, float]] = deque()
        self.rewards: deque[Paid] = deque()
        self.constants: Set[tuple[str, int]] | None = None  # Those of every rollout so far.
        self._made = 0
        self.before_batch: Callable[[int], None] = lambda number: None  # It may change the mix.

    def next(self, timeout: float) -> BatchInfo | None:
        self.before_batch(self._made)
        if not self._source.in_process:  # Or the run would depend on its speed.
            deadline, wanted = time.monotonic() + timeout, self.mixer.wants(self._clock())
            while wanted and len(self.queue) < wanted + self.queue.reserve:
                if time.monotonic() > deadline:
                    return None
                self._read_one()
        return self._stage_one()

    def outcomes(self) -> list[Outcome]:
        """The episodes that have ended since the last call."""
        return [self._outcomes.popleft() for _ in range(len(self._outcomes))]

    def close(self) -> None:
        self.queue.close()
        self._stager.clear()

    def _read_one(self) -> None:
        rollout = self._source.next_rollout(_POLL_SECONDS)
        if rollout is not None:
            self._outcomes.extend(rollout.outcomes)
            self.timings.append(rollout.seconds)
            found = rollout.constants
            self.constants = found if self.constants is None else self.constants & found
            self.rewards.append(self.mixer.spec.rewards_paid(rollout.segments))
            for episode in rollout.episodes:
                self._save_episode(episode)
            self.queue.put(rollout.segments)

    def _take(self, count: int) -> Arrays:
        while len(self.queue) < count + self.queue.reserve:
            self._read_one()
        return self.queue.take(count)

    def _stage_one(self) -> BatchInfo:
        waited = 0.0

        def take(count: int) -> Arrays:
            nonlocal waited
            began = time.perf_counter()
            segments = self._take(count)
            waited += time.perf_counter() - began
            return segments

        began = time.perf_counter()
        mixed, steps = self.mixer.next(take, self._clock())
        if mixed is None:
            return BatchInfo(False, steps)
        mixed_at = time.perf_counter()
        self._stager.stage(mixed)
        self._made += 1
        staging = time.perf_counter() - mixed_at
        self.timings.append({"mix": mixed_at - began - waited, "stage": staging})
        versions = mixed.segments["version"][mixed.sources != DEMO]
        return BatchInfo(True, steps, versions, mixed.keys, mixed.sources)


class ThreadedFeed(Feed):
    """The first error in either thread is raised by `next`."""

    def start(self, prefetch: int) -> None:
        self._staged: queue.SimpleQueue[BatchInfo | BaseException] = queue.SimpleQueue()
        self._room = threading.Semaphore(prefetch)
        self._closing = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=[work], name=name, daemon=True)
            for name, work in (("reader", self._read_one), ("stager", self._stage_ahead))
        ]
        for thread in self._threads:
            thread.start()

    def next(self, timeout: float) -> BatchInfo | None:
        try:
            batch_info = self._staged.get(timeout=timeout)
        except queue.Empty:
            return None
        if isinstance(batch_info, BaseException):
            raise batch_info
        self._room.release()
        return batch_info

    def close(self) -> None:
        self._closing.set()
        self._room.release()
        self.queue.close()
        for thread in self._threads:
            thread.join(10)
        self._stager.clear()

    def _take(self, count: int) -> Arrays:
        return self.queue.take(count)

    def _stage_ahead(self) -> None:
        self._room.acquire()
        if not self._closing.is_set():
            self.before_batch(self._made)
            self._staged.put(self._stage_one())

    def _repeat(self, work: Callable[[], None]) -> None:
        try:
            while not self._closing.is_set():
                work()
        except Closed:
            pass
        except BaseException as error:
            self._staged.put(error)
