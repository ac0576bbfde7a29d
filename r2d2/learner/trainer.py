"""Trains each policy on its own segments of a batch."""

import functools
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.data.segment import SegmentSpec, count
from r2d2.data.spec import Arrays
from r2d2.learner import scoring
from r2d2.learner.ahead import rehearse
from r2d2.learner.flat import joined, split_like
from r2d2.learner.stages import Stages, UpdateResult
from r2d2.learner.step import TrainStep
from r2d2.pipeline.by_policy import PolicyView
from r2d2.pipeline.mixer import Mixed


class Share(NamedTuple):
    """Some of one policy's segments, no more than its step takes."""

    policy: str
    places: np.ndarray  # In the whole batch.
    mixed: Mixed


class Trainer:
    """A policy's step is sized for its part of the players. With more segments, it runs again."""

    def __init__(
        self,
        spec: SegmentSpec,
        stages: dict[str, Stages],
        aliases: dict[str, dict[str, str]],
        stage: int = 0,
    ) -> None:
        self.spec, self.stages, self.first = spec, stages, next(iter(stages.values()))
        self.steps = {name: TrainStep(own, stage) for name, own in stages.items()}
        self._views = {
            name: PolicyView(index, own.stager.spec, aliases.get(name, {}))
            for index, (name, own) in enumerate(stages.items())
        }
        self._waiting: deque[Mixed] = deque()

    def stage(self, mixed: Mixed) -> None:
        """How a batch is shared depends on the other ranks, so only a whole one is staged ahead."""
        self.latest = mixed
        (self._waiting.append if len(self.stages) > 1 else self.first.stager.stage)(mixed)

    def clear(self) -> None:
        self._waiting.clear()
        for own in self.stages.values():
            own.stager.clear()

    def trace(self) -> Any:
        """Gives the first policy's concrete function."""
        return next(iter([step.concrete for step in self.steps.values()]))

    def rehearsed(self) -> "Trainer":
        """Compiled, with no variable touched. Every rank must call this together."""
        for step in self.steps.values():
            step.rehearse()
        if len(self.steps) > 1:
            rehearse(self.count, [x for own in self.stages.values() for x in own.variables()])
        return self

    def prime(self, mixed: Mixed) -> None:
        """Shows the terms a batch before any is trained on. Every rank must call this together."""

        def total(nest: Any) -> Any:
            return split_like(nest, tf.constant(self.first.group.sum(joined(nest).numpy())))

        for name, own in self.stages.items():
            places = self._views[name].places(mixed.segments)
            arrays = own.stager.arrays(self._views[name].of(mixed, places, max(1, len(places))))
            with tf.device("CPU:0"):
                tensors = {key: tf.constant(x) for key, x in arrays.items()}
                for term in own.state.terms.values():  # The first sets the rewards' unit.
                    term.prime(own.state.batch(tensors, own.stager.spec), total)
            own.state.weights_loaded()

    def shares(self, mixed: Mixed) -> Iterator[Share]:
        """Every rank must call this together, as all take the same steps."""
        places = {name: view.places(mixed.segments) for name, view in self._views.items()}
        sizes = [own.stager.batch_size for own in self.stages.values()]
        needed = [-(-len(own) // size) for own, size in zip(places.values(), sizes, strict=True)]
        steps = np.max(self.first.group.gather(needed), 0)
        for name, size, parts in zip(places, sizes, steps, strict=True):
            for part in np.array_split(places[name], parts) if parts else []:
                yield Share(name, part, self._views[name].of(mixed, part, size))

    def launch(self) -> Future[UpdateResult]:
        """Trains on the oldest batch that `stage` was given."""
        if len(self.steps) == 1:
            return next(iter(self.steps.values())).launch()
        mixed, launched, whole = self._waiting.popleft(), [], Future[UpdateResult]()
        for share in self.shares(mixed):
            self.stages[share.policy].stager.stage(share.mixed)
            launched.append((share, self.steps[share.policy].launch()))
        whole.set_result(self.joined([(share, own.result()) for share, own in launched]))
        if whole.result().applied:
            self.count()
        return whole

    @functools.cached_property
    def count(self) -> Callable[[], None]:
        """Ends an update for all policies, also for one that had no segment in it."""

        def count_all() -> None:
            for own in self.stages.values():
                own.count()

        return self.first.function(count_all, self.first.execution.xla).get_concrete_function()

    def joined(self, results: Sequence[tuple[Share, UpdateResult]]) -> UpdateResult:
        counts, sums, by_policy = Counter[str](), Counter[str](), dict[str, Any]()
        priorities = np.zeros(sum(len(share.places) for share, _ in results), np.float32)
        for (policy, places, _), own in results:
            counts.update(own.counts)
            sums.update(own.sums)
            by_policy.setdefault(policy, Counter()).update(own.sums)
            priorities[places] = own.priorities[: len(places)]
        return UpdateResult(
            all(own.applied for _, own in results),
            any(own.skipped for _, own in results),
            dict(counts),
            dict(sums),
            priorities,
            by_policy if len(self.stages) > 1 else {},
            [age for _, own in results for age in own.staleness],
        )

    def first_priorities(self) -> Callable[[Arrays], np.ndarray | None]:
        """Traces what `Stores` has by this name."""
        traced = {
            k: scoring.first_priorities(x.state, x.stager.spec) for k, x in self.stages.items()
        }

        def priorities(segments: Arrays) -> np.ndarray | None:
            found, mixed = np.zeros(count(segments), np.float32), Mixed.of(segments)
            for name, view in self._views.items():
                if len(places := view.places(segments)):
                    if (own := traced[name](view.of(mixed, places, len(places)).segments)) is None:
                        return None
                    found[places] = own
            return found

        return priorities
