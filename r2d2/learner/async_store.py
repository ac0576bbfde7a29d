"""The store of an asynchronous run. It owns the optimizer, and applies gradients as they come."""

from typing import NamedTuple

import numpy as np

from r2d2.learner.split_step import Pass, SplitStep
from r2d2.learner.team import State

_STEPS_IN_A_LIFE = 2**40


class Weights(NamedTuple):
    """One policy's."""

    steps: int  # It rises with each gradient that is applied.
    model: list[np.ndarray]


class Snapshot(NamedTuple):
    updates: int
    models: dict[str, list[np.ndarray]]  # By policy.
    optimizers: dict[str, list[np.ndarray]]  # Empty unless it is whole.

    @classmethod
    def of(cls, state: State, steps: dict[str, SplitStep], whole: bool) -> "Snapshot":
        models = {name: step.model.read() for name, step in steps.items()}
        optimizers = {name: step.optimizer.read() for name, step in steps.items() if whole}
        return cls(int(state.updates.numpy()), models, optimizers)

    def write_to(self, steps: dict[str, SplitStep]) -> None:
        for name, vectors in self.models.items():
            steps[name].model.write(vectors)
        for name, vectors in self.optimizers.items():
            steps[name].optimizer.write(vectors)


class Receipt(NamedTuple):
    staleness: int  # The gradients applied since the sender read its weights.
    report: dict[str, float] | None  # None if it was too stale.
    weights: Weights


class AsyncStore:
    def __init__(self, state: State, steps: dict[str, SplitStep], bound: int, life: int) -> None:
        """`life` is the number of stores before it, whose `Weights.steps` it must not repeat."""
        self._state, self._steps, self._bound, self._clock = state, steps, bound, -1
        self._applied = dict.fromkeys(steps, life * _STEPS_IN_A_LIFE)
        for step in steps.values():
            step.prepare_to_apply()

    def load(self, snapshot: Snapshot) -> None:
        snapshot.write_to(self._steps)
        self._applied = {name: steps + 1 for name, steps in self._applied.items()}

    def snapshot(self, whole: bool) -> Snapshot:
        return Snapshot.of(self._state, self._steps, whole)

    def weights(self, policy: str, known: int | None = None) -> Weights | None:
        """None if the asker has them already."""
        steps = self._applied[policy]
        return None if steps == known else Weights(steps, self._steps[policy].model.read())

    def apply(self, policy: str, sent: Pass, steps: int, begun: bool, clock: int) -> Receipt:
        """`steps` is of the weights behind it, and `begun` says that its batch has moved them."""
        step, staleness, report = self._steps[policy], self._applied[policy] - steps, None
        if clock > self._clock:
            self._clock = clock
            self._state.schedules.follow(clock)
        if 0 <= staleness <= self._bound:
            report = step.apply(sent)
            self._applied[policy] += bool(report["applied"])
        if sent.last and (begun or (report and report["applied"])):
            step.count_update()
        return Receipt(staleness, report, Weights(self._applied[policy], step.model.read()))
