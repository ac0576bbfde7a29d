"""Makes each batch from its shares of fresh, replayed and demonstrated segments."""

import threading
from collections import Counter, deque
from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.experience import DemoSettings, MixSettings, ReplaySettings
from r2d2.config.schedule import value_at
from r2d2.data.segment import SegmentSpec, concatenate, count, played
from r2d2.data.spec import Arrays
from r2d2.replay.archive import Archive
from r2d2.replay.store import ReplayBuffer, Sample

FRESH, REPLAY, DEMO = range(3)


class Mixed(NamedTuple):
    segments: Arrays
    keys: np.ndarray  # In the store of their source. A fresh segment has its key in replay, or -1.
    weights: np.ndarray
    sources: np.ndarray
    unseen: np.ndarray

    @classmethod
    def of(cls, segments: Arrays, source: int = FRESH) -> "Mixed":
        return cls.sampled(Sample.fresh(segments, np.full(count(segments), -1)), source)

    @classmethod
    def sampled(cls, sample: Sample, source: int) -> "Mixed":
        keys = sample.keys.astype(np.int64)
        return cls(sample.segments, keys, sample.weights, np.full_like(keys, source), sample.unseen)


class Recipe(NamedTuple):
    mix: MixSettings
    replay: ReplaySettings
    demos: DemoSettings


@dataclass
class Stores:
    replay: ReplayBuffer | None = None
    min_fill: int = 0  # This rank's share.
    demos: ReplayBuffer | None = None
    demos_digest: int = 0  # Tells whether saved priorities are for these demonstrations.
    archive: Archive | None = None
    first_priorities: Callable[[Arrays], np.ndarray | None] = lambda segments: None


class Mixer:
    """It pulls what each batch needs from the queue and no more.

    Actors wait on a full queue and the learner on an empty one, so shares and the replay ratio
    come out the same at any speed.
    """

    def __init__(
        self, recipe: Recipe, spec: SegmentSpec, batch_size: int, stores: Stores, seed: int
    ) -> None:
        self._recipe, self.spec, self.size, self.stores = recipe, spec, batch_size, stores
        self._random = np.random.default_rng(seed)
        self._fresh_owed = self._inserts_owed = 0.0
        self._priorities: deque[tuple[np.ndarray, ...]] = deque()
        self.made: Counter[str] = Counter()
        self._lock = threading.Lock()  # Over the stores. It is never held while waiting for data.

    def update(self, keys: np.ndarray, sources: np.ndarray, priorities: np.ndarray) -> None:
        """Safe from any thread. It takes effect before the next batch is drawn."""
        if self.stores.replay is not None or self.stores.demos is not None:
            self._priorities.append((keys, sources, priorities))

    @property
    def _filling(self) -> bool:
        replay = self.stores.replay
        return (
            replay is not None and replay.steps < max(self.stores.min_fill, 1) and not replay.full
        )

    def _inserts(self, clock: int) -> float:
        """The new segments that a batch of replayed ones pays for."""
        ratio = value_at(self._recipe.replay.ratio, clock)
        return self.size * self.spec.length / (ratio * self.spec.stride)

    def wants(self, clock: int) -> int:
        """The most segments that `next` will take at first."""
        share = value_at(self._recipe.mix.fresh, clock)
        if value_at(self._recipe.demos.ratio, clock) == 1 and self.stores.replay is None:
            return 0
        if self._filling or (not share and self._inserts_owed + self._inserts(clock) >= self.size):
            return self.size
        return int(self._fresh_owed + share * self.size)

    def next(self, take: Callable[[int], Arrays], clock: int) -> tuple[Mixed | None, int]:
        """A batch, or None while replay fills, and the environment steps that came in for it."""
        recipe, replay, demos = self._recipe, self.stores.replay, self.stores.demos
        with self._lock:
            self._apply_priorities(clock)
        if self._filling:
            return None, self._insert(take(self.size))[1]

        shown = self._random.binomial(self.size, value_at(recipe.demos.ratio, clock))
        fresh_share = value_at(recipe.mix.fresh, clock)
        self._fresh_owed += fresh_share * (self.size - shown)
        fresh = int(self._fresh_owed)
        self._fresh_owed -= fresh
        parts, steps = [], 0
        if fresh:
            segments = take(fresh)
            keys, steps = self._insert(segments)
            parts.append(Mixed.sampled(Sample.fresh(segments, keys), FRESH))
            if replay is not None:
                replay.see(keys)
        elif replay is not None and fresh_share == 0:
            self._inserts_owed += self._inserts(clock)
            while self._inserts_owed >= self.size:
                segments = take(self.size)
                self._inserts_owed -= int(played(segments).sum())
                steps += self._insert(segments)[1]
        beta = value_at(recipe.replay.beta, clock)
        for store, size, newest_of, source in (
            (replay, self.size - shown - fresh, recipe.replay.newest_of, REPLAY),
            (demos, shown, 1, DEMO),
        ):
            if size and store is not None:
                with self._lock:
                    parts.append(Mixed.sampled(store.sample(size, beta, newest_of), source))
        self.made.update(segments=self.size, fresh=fresh, demos=shown)
        segments, *others = zip(*parts, strict=True)
        return Mixed(concatenate(segments), *map(np.concatenate, others)), steps

    def save(self, clock: int) -> tuple[dict[str, Any], list[Future[None]]]:
        """Safe from any thread. The state only holds once the archive's writes have succeeded."""
        stores, replay, demos, writes = self.stores, None, None, list[Future[None]]()
        with self._lock:
            self._apply_priorities(clock)
            if stores.replay is not None and stores.archive:
                chunks, writes = stores.archive.flush()
                replay = stores.replay.save() | {"chunks": chunks}
            if stores.demos is not None:
                demos = stores.demos.save() | {"digest": stores.demos_digest}
            owed, random = [self._fresh_owed, self._inserts_owed], self._random.bit_generator.state
            return {"random": random, "owed": owed, "replay": replay, "demos": demos}, writes

    def restore(self, saved: dict[str, Any]) -> None:
        """The mixer's own part. The stores come restored."""
        self._random.bit_generator.state = saved["random"]
        self._fresh_owed, self._inserts_owed = saved["owed"]

    def prune(self, needed: Collection[str]) -> None:
        if self.stores.archive:
            with self._lock:
                self.stores.archive.prune(needed)

    def _insert(self, segments: Arrays) -> tuple[np.ndarray, int]:
        replay, steps = self.stores.replay, self.spec.steps_taken(segments)
        if replay is None:
            return np.full(count(segments), -1), steps
        priorities = self.stores.first_priorities(segments)
        with self._lock:
            keys = replay.add(segments, priorities)
            if self.stores.archive:
                self.stores.archive.follow()
        return keys, steps

    def _apply_priorities(self, clock: int) -> None:
        for store in self.stores.replay, self.stores.demos:
            if store is not None:
                store.alpha = value_at(self._recipe.replay.alpha, clock)
        while self._priorities:
            keys, sources, priorities = self._priorities.popleft()
            shown = sources == DEMO
            for store, own in (self.stores.replay, ~shown), (self.stores.demos, shown):
                if store is not None and own.any():
                    store.update(keys[own], priorities[own])
