"""An asynchronous learner. It keeps nothing that the run needs, so any can take its place."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2 import seeds
from r2d2.data.batch import Tensor
from r2d2.data.segment import DROPS
from r2d2.devices.device import naming_what_to_lower
from r2d2.learner.ahead import Ahead, rehearse
from r2d2.learner.async_store import Pass, Receipt, Replica, Weights, random_states
from r2d2.learner.flat import joined
from r2d2.learner.objective import Prepared
from r2d2.learner.stages import Stages, UpdateResult
from r2d2.learner.state import Policies
from r2d2.learner.trainer import Share, Trainer
from r2d2.pipeline.mixer import Mixed

Store = Callable[..., Any]  # Calls a method of the AsyncStore, by its name.


class StoreLost(Exception):
    """Raised by a `Store`."""


class _Gradients:
    """One policy's first two stages."""

    def __init__(self, stages: Stages) -> None:
        """Compiles, on a blank batch."""

        def to_send(prepared: Prepared, order: Tensor) -> tuple[Tensor, Tensor, Tensor]:
            flat, *small, priorities = stages.gradient(prepared, order)
            return flat, joined(small), priorities

        def only_pass(staged: list[Tensor]) -> tuple[Tensor, Tensor, Tensor]:
            return to_send(*stages.prepare(staged))

        stages.try_xla()
        self._stages, stager, xla = stages, stages.stager, stages.execution.xla
        first = stages.function(stages.prepare if stages.passes > 1 else only_pass, xla)
        self._first = stages.function(lambda: first(stager.unstage()), False)
        each = stages.function(to_send, xla)
        self._next = stages.function(each, False)
        stager.stage(stager.latest)
        begun = rehearse(self._first.get_concrete_function(), stages.variables())
        if stages.passes > 1:
            prepared, orders = begun
            example = prepared, tf.constant(orders.numpy()[0])
            rehearse(self._next.get_concrete_function(*example), stages.variables(), *example)

    def passes(self, mixed: Mixed, priorities: np.ndarray) -> Iterator[Pass]:
        """Each has the weights of its moment. It fills in `priorities`."""
        self._stages.stager.stage(mixed)
        if self._stages.passes == 1:
            flat, small, priorities[:] = (x.numpy() for x in self._first())
            yield Pass(flat, small, 1)
            return
        prepared, orders = self._first()
        for number, order in enumerate(orders.numpy(), 1):
            flat, small, own = (x.numpy() for x in self._next(prepared, tf.constant(order)))
            real = order < len(priorities)
            priorities[order[real]] = own[real]
            last = number == self._stages.passes
            yield Pass(flat, small, last * self._stages.settings.minibatches)


class _Shaped:
    """What trains on the batches of one stage."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer = trainer
        with naming_what_to_lower():
            self.gradients = {name: _Gradients(own) for name, own in trainer.stages.items()}


class AsyncLearner:
    def __init__(
        self, policies: Policies, trainer: Trainer, seed: int, later: Callable[[int], Trainer]
    ) -> None:
        """`seed` gives this learner its own dropout. `later` builds the trainer of a stage."""
        self._schedules = policies.schedules
        self._models, self._known = Replica(policies).models, dict[str, int]()  # `Weights.steps`.
        for own in policies.values():
            for name, state in random_states(own).items():
                state.assign([seeds.derive(seed, name) % 2**31, 0])
        self._shaped = Ahead(_Shaped(trainer), lambda stage: _Shaped(later(stage)))

    def train(
        self,
        store: Store,
        mixed: Mixed,
        clock: int,
        behind: bool = True,
        steered: Any = (),
        stages: tuple[int, int] = (0, 0),
    ) -> UpdateResult | None:
        """Unless it is `behind`, its last weights will do. None if the store is lost on the way.

        `stages` are that of the batch, and the latest to prepare for.
        """
        present, coming = stages
        shaped = self._shaped[present]
        self._shaped.begin(coming)
        self._trainer, self._gradients = shaped.trainer, shaped.gradients
        shares, results = list(self._trainer.shares(mixed)), list[tuple[Share, UpdateResult]]()
        several = len(self._models) > 1  # The end of an update then changes them all.
        try:
            with naming_what_to_lower():
                for name in self._models if behind or several else []:
                    self._adopt(
                        name, store("weights", name, None if several else self._known.get(name))
                    )
                self._schedules.steered.update(steered)
                self._schedules.follow(clock)
                for share in shares:
                    begun, ends = any(own.applied for _, own in results), share is shares[-1]
                    results.append((share, self._update(store, share, begun, ends, clock)))
        except StoreLost:
            return None
        return self._trainer.joined(results)

    def _update(
        self, store: Store, share: Share, begun: bool, ends: bool, clock: int
    ) -> UpdateResult:
        policy, priorities = share.policy, np.zeros(len(share.mixed.keys), np.float32)
        reports, ages, stale = list[dict[str, float]](), list[int](), 0
        for sent in self._gradients[policy].passes(share.mixed, priorities):
            about = self._known[policy], begun or bool(ages), ends and sent.weight > 0, clock
            receipt: Receipt = store("apply", policy, sent, *about)
            self._adopt(policy, receipt.weights)
            stale += receipt.report is None
            if receipt.report:
                reports.append(receipt.report)
                ages += [receipt.staleness] * bool(receipt.report["applied"])
        stages, nothing = self._trainer.stages[policy], dict.fromkeys([*DROPS, "trained_steps"], 0)
        result = UpdateResult(False, False, nothing, {"steps": 0.0}, priorities)
        if reports:
            stages.names[:] = reports[0]
            result = stages.result(np.sum([[*x.values()] for x in reports], 0), priorities)
        counts = Counter(result.counts | {"stale_gradients": stale})
        skipped = not all(report["applied"] for report in reports)
        return result._replace(counts=counts, skipped=skipped, staleness=ages)

    def _adopt(self, policy: str, weights: Weights | None) -> None:
        if weights:
            self._models[policy].write(weights.model)
            self._known[policy] = weights.steps
