"""Gathers what happens between two reports, and turns it into one record."""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from r2d2.envs.streams import Outcome
from r2d2.loop.progress import Progress
from r2d2.monitor.resources import resources
from r2d2.pipeline.feed import Feed
from r2d2.ranks.group import Group


class Meters:
    def __init__(self, progress: Progress, feed: Feed, group: Group) -> None:
        self._progress = progress
        self._feed = feed
        self._group = group
        self._begin()

    def _begin(self) -> None:
        self._means: dict[str, list[float]] = defaultdict(lambda: [0.0, 0])
        self._seconds: dict[str, float] = defaultdict(float)
        self._before = self._progress.record()
        self._made = self._feed.mixer.made.copy()
        self._sums: Counter[str] = Counter()  # Of the train step, which are over all ranks.

    @contextlib.contextmanager
    def phase(self, name: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self._seconds[name] += time.perf_counter() - began

    def mean(self, name: str, total: float, count: float = 1) -> None:
        entry = self._means[name]
        entry[0] += total
        entry[1] += count

    def trained(self, sums: dict[str, float], by_policy: dict[str, dict[str, float]]) -> None:
        self._sums.update(sums)
        for policy, own in by_policy.items():
            for name in (name for name in own if "/" in name):
                self.mean(f"policies/{policy}/{name}", own[name], own["steps"])

    def episodes(self, outcomes: Iterable[Outcome], section: str) -> None:
        for outcome in outcomes:
            self.mean(f"{section}/length", outcome.steps)
            if outcome.result is not None:
                for name, result in ("win", 1), ("draw", 0.5), ("loss", 0):
                    self.mean(f"{section}/{name}_rate", outcome.result == result)
            if outcome.task:
                self.mean(f"{section}/tasks/{outcome.task}/return", outcome.total)
                self.mean(f"{section}/tasks/{outcome.task}/length", outcome.steps)
            for name, total in outcome.signals.items():
                self.mean(f"{section}/signals/{name}", total)
            for key, value in outcome.info.items():
                self.mean(f"{section}/info/{key}", value)

    def record(self) -> dict[str, Any]:
        """Every rank must call this together."""
        now = self._progress.record()
        self._measure_rollouts()
        self._measure_speed(now)
        self._measure_stores()
        for name, value in resources().items():
            self.mean(name, value)
        now |= self._over_all_ranks() | self._learned()
        self._begin()
        return now

    def _measure_rollouts(self) -> None:
        """The reader's thread may be adding more."""
        feed = self._feed
        for _ in range(len(feed.timings)):
            for name, seconds in feed.timings.popleft().items():
                self._seconds[name] += seconds
        for _ in range(len(feed.rewards)):
            total, paid, steps, by_task = feed.rewards.popleft()
            for name, own in by_task.items():
                self.mean(f"episode/tasks/{name}/step_share", own, steps)
            self.mean("episode/reward_per_step", total, steps)
            self.mean("episode/paid_share", paid, steps)
        for name, _ in feed.constants or ():
            self.mean(f"unchanged/{name}", 1)

    def _measure_speed(self, now: dict[str, Any]) -> None:
        elapsed = now["seconds"] - self._before["seconds"]
        if elapsed <= 0:
            return
        for name, seconds in self._seconds.items():
            self.mean(f"time/{name}", seconds / elapsed)
        for name in ("env_steps", "trained_steps", "updates"):
            self.mean(f"speed/{name}_per_second", (now[name] - self._before[name]) / elapsed)

    def _measure_stores(self) -> None:
        queue = self._feed.queue
        mixer = self._feed.mixer
        self.mean("queue/fill", len(queue) / queue.capacity)
        made = mixer.made - self._made
        if mixer.stores.replay is not None:
            self.mean("replay/steps", mixer.stores.replay.steps * self._group.size)
            self.mean("replay/fresh_share", made["fresh"], made["segments"])
        if mixer.stores.demos is not None:
            self.mean("demos/share", made["demos"], made["segments"])

    def _over_all_ranks(self) -> dict[str, float]:
        ranks = self._group.gather(dict(self._means))
        found = {}
        for name in sorted({name for means in ranks for name in means}):
            total, count = np.sum([means[name] for means in ranks if name in means], 0)
            if count:
                found[name] = float(total / count)
        return found

    def _learned(self) -> dict[str, float]:
        sums = self._sums
        steps = self._sums["steps"]
        means = {name: total / steps for name, total in sums.items() if steps and "/" in name}
        if means.pop("demos/error", None) is not None and sums["demos/step_share"]:
            means["demos/error"] = sums["demos/error"] / sums["demos/step_share"]
        return means
