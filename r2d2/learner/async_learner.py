"""An asynchronous learner. It keeps nothing that the run needs, so any can take its place."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

from r2d2.learner.async_store import Receipt, Weights
from r2d2.learner.split_step import SplitStep
from r2d2.learner.step import Update
from r2d2.learner.team import State, joined_updates
from r2d2.pipeline.mixer import Mixed
from r2d2.pipeline.stage import Stager
from r2d2.pipeline.team_stage import TeamStager
from r2d2.system.device import naming_what_to_lower

Store = Callable[..., Any]  # Calls a method of the AsyncStore, by its name.


class StoreLost(Exception):
    """Raised by a `Store`."""


class AsyncLearner:
    def __init__(
        self, state: State, stager: Stager | TeamStager, steps: dict[str, SplitStep], seed: int
    ) -> None:
        self._state, self._stager, self._steps = state, stager, steps
        self._known: dict[str, int] = {}  # `Weights.steps`, by policy.
        with naming_what_to_lower():
            for step in steps.values():
                step.prepare_to_differentiate(seed)

    def train(self, store: Store, mixed: Mixed, clock: int, behind: bool = True) -> Update | None:
        """Unless it is `behind`, its last weights will do. None if the store is lost on the way."""
        try:
            with naming_what_to_lower():
                for name in self._steps if behind else []:
                    self._adopt(name, store("weights", name, self._known.get(name)))
                self._stager.stage(mixed)
                self._state.schedules.follow(clock)
                size = len(mixed.keys)
                updates = {name: self._update(store, name, size, clock) for name in self._steps}
        except StoreLost:
            self._stager.clear()
            return None
        return joined_updates(updates) if len(updates) > 1 else updates.popitem()[1]

    def _update(self, store: Store, policy: str, size: int, clock: int) -> Update:
        step, priorities = self._steps[policy], np.zeros(size, np.float32)
        reports, ages, stale = list[dict[str, float]](), list[int](), 0
        for sent in step.passes(priorities):
            receipt: Receipt = store("apply", policy, sent, self._known[policy], bool(ages), clock)
            self._adopt(policy, receipt.weights)
            stale += receipt.report is None
            if receipt.report:
                reports.append(receipt.report)
                ages += [receipt.staleness] * bool(receipt.report["applied"])
        nothing = Update(False, False, {}, {"steps": 0.0}, priorities)
        update = step.update_of(reports, priorities) if reports else nothing
        counts = Counter(update.counts | {"stale_gradients": stale})
        return update._replace(counts=counts, staleness=ages)

    def _adopt(self, policy: str, weights: Weights | None) -> None:
        if weights:
            self._steps[policy].model.write(weights.model)
            self._known[policy] = weights.steps
