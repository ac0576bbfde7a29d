"""The shapes that a run goes through: its batch, its passes and its environments."""

from typing import NamedTuple

from r2d2.config.settings import Config

_ENVS_FOR_EACH_SEGMENT = 2  # Of a batch. Any more would only add policy lag.


class Shape(NamedTuple):
    """Sizes are totals over all ranks."""

    start: int  # On the run's clock.
    batch_size: int
    epochs: int
    minibatches: int
    envs_growth: float  # Since the first stage, as are the next two.
    batch_growth: float
    minibatch_growth: float

    def describe(self) -> str:
        passes = f"{self.epochs} × {self.minibatches} optimizer steps"
        envs = f", up to {self.envs_growth:g} times the environments" * (self.envs_growth > 1)
        return f"From step {self.start:,}: batch {self.batch_size}, {passes}{envs}"


def shapes(config: Config) -> list[Shape]:
    """One for each stage. Several may have the same start."""
    learner = config.learner
    first_envs = config.actors.total_envs
    found = []
    for stage, start in enumerate([0, *learner.widen_at]):
        batch_size = config.in_stage("learner.batch_size", stage)
        epochs = config.in_stage("learner.epochs", stage)
        minibatches = min(config.in_stage("learner.minibatches", stage), batch_size)
        envs = min(config.in_stage("actors.total_envs", stage), _ENVS_FOR_EACH_SEGMENT * batch_size)
        fixed = config.actors.envs or config.has_one_simulator
        envs_growth = 1.0 if fixed else max(1.0, envs / first_envs)
        batch_growth = batch_size / learner.batch_size
        growths = envs_growth, batch_growth, batch_growth * learner.minibatches / minibatches
        found.append(Shape(start, batch_size, epochs, minibatches, *growths))
    return found


def from_step(all_shapes: list[Shape], clock: int) -> list[Shape]:
    """The shape at that step, and those after it. Of those with one start, the last holds."""
    by_start = {max(shape.start, clock): shape for shape in all_shapes}
    return list(by_start.values())
