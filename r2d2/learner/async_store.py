"""The store of an asynchronous run. It owns the optimizer, and applies gradients as they come."""

from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Tensor
from r2d2.learner.flat import split_like
from r2d2.learner.objective import Gradient
from r2d2.learner.stages import Stages
from r2d2.learner.state import LearnerState, Policies
from r2d2.learner.trainer import Trainer
from r2d2.learner.vectors import Vectors

_STEPS_IN_A_LIFE = 2**40


class Pass(NamedTuple):
    """What one optimizer step needs."""

    flat: np.ndarray
    small: np.ndarray  # The sums and the statistics.
    # How often its statistics count. Only the last pass's do, and it stands for its whole batch.
    weight: int


class Weights(NamedTuple):
    """One policy's."""

    steps: int  # It rises with each change.
    model: list[np.ndarray]


class Receipt(NamedTuple):
    staleness: int  # The gradients applied since the sender read its weights.
    report: dict[str, float] | None  # None if it was too stale.
    weights: Weights


class Snapshot(NamedTuple):
    updates: int
    models: dict[str, list[np.ndarray]]  # By policy.
    averages: dict[str, list[np.ndarray]]
    optimizers: dict[str, list[np.ndarray]]  # Empty unless it is whole.


class Replica:
    """One process's copy of the policies' variables, as they cross to another."""

    def __init__(self, policies: Policies) -> None:
        self._updates, self.models, self._optimizers = policies.first.updates, {}, {}
        self._averages = {}
        for name, state in policies.items():
            slots, device = state.optimizers.variables(), state.updates.device
            skipped = random_states(state).keys() | slots.keys() | state.average.variables.keys()
            # What a gradient depends on: weights, targets, normalizers and the count of updates.
            model = [x for key, x in state.variables().items() if key not in skipped]
            self.models[name] = Vectors(model, device)
            self._averages[name] = Vectors(list(state.average.variables.values()), device)
            self._optimizers[name] = Vectors(list(slots.values()), device)

    def read(self, whole: bool) -> Snapshot:
        models = {name: own.read() for name, own in self.models.items()}
        optimizers = {name: own.read() for name, own in self._optimizers.items() if whole}
        averages = {name: own.read() for name, own in self._averages.items()}
        return Snapshot(int(self._updates.numpy()), models, averages, optimizers)

    def write(self, snapshot: Snapshot) -> None:
        for name, vectors in snapshot.models.items():
            self.models[name].write(vectors)
            self._averages[name].write(snapshot.averages[name])
        for name, vectors in snapshot.optimizers.items():
            self._optimizers[name].write(vectors)


def random_states(state: LearnerState) -> dict[str, Any]:
    return {
        k: x for k, x in state.variables().items() if "seed_generator" in getattr(x, "path", "")
    }


class AsyncStore:
    def __init__(self, policies: Policies, trainer: Trainer, bound: int, life: int) -> None:
        """`life` is the number of stores before it, whose `Weights.steps` it must not repeat."""
        self._schedules, self._stages, self._replica = (
            policies.schedules,
            trainer.stages,
            Replica(policies),
        )
        self._apply = {name: _applying(own) for name, own in trainer.stages.items()}
        self._count, self._bound, self._clock = trainer.count, bound, -1
        self._applied = dict.fromkeys(policies, life * _STEPS_IN_A_LIFE)

    def load(self, snapshot: Snapshot) -> None:
        self._replica.write(snapshot)
        self._applied = {name: steps + 1 for name, steps in self._applied.items()}

    def snapshot(self, whole: bool) -> Snapshot:
        return self._replica.read(whole)

    def weights(self, policy: str, known: int | None = None) -> Weights | None:
        """None if the asker has them already."""
        steps = self._applied[policy]
        return None if steps == known else Weights(steps, self._replica.models[policy].read())

    def apply(
        self, policy: str, sent: Pass, steps: int, begun: bool, ends: bool, clock: int
    ) -> Receipt:
        """`steps` is of the weights behind it. Its update may have `begun` to move them, or end."""
        stages, staleness, report = self._stages[policy], self._applied[policy] - steps, None
        if clock > self._clock:
            self._clock = clock
            self._schedules.follow(clock)
        if 0 <= staleness <= self._bound:
            weight = np.float32(sent.weight)
            sums = self._apply[policy](*map(tf.constant, (sent.flat, sent.small, weight)))
            report = dict(zip(stages.names, sums.numpy().tolist(), strict=True))
            self._applied[policy] += bool(report["applied"])
        if ends and (begun or (report and report["applied"])):
            self._count()
        now = Weights(self._applied[policy], self._replica.models[policy].read())
        return Receipt(staleness, report, now)


def _applying(stages: Stages) -> Any:
    """`Stages.apply` for the arrays of a Pass."""
    stages.try_xla()

    def example() -> Gradient:
        return stages.gradient(stages.prepare(stages.stager.unstage())[0], None)

    flat, *like, _ = stages.function(example, False).get_concrete_function().structured_outputs

    def apply(flat: Tensor, small: Tensor, weight: Tensor) -> Tensor:
        sums, statistics = split_like(like, small)
        return stages.apply(Gradient(flat, sums, statistics, None), weight)

    size = sum(x.shape.num_elements() for x in tf.nest.flatten(like))
    specs = tf.TensorSpec(flat.shape, flat.dtype), tf.TensorSpec([size]), tf.TensorSpec([])
    return stages.function(apply, stages.execution.xla).get_concrete_function(*specs)
