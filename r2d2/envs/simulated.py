"""What the batches whose simulators are in this process share."""

from collections.abc import Sequence

import numpy as np

from r2d2.data.spec import Arrays
from r2d2.envs.batch import Directions, EnvBatch
from r2d2.envs.failures import Failure
from r2d2.envs.simulator import Simulator


class SimulatedBatch(EnvBatch):
    _simulators: Sequence[Simulator]

    def direct(self, directions: Directions) -> None:
        for own in self._simulators:
            own.directions = directions

    def failures(self) -> list[Failure]:
        found = [failure for own in self._simulators for failure in own.failures]
        for own in self._simulators:
            own.failures.clear()
        return found

    def render(self) -> np.ndarray:
        return np.asarray(self._simulators[0].env.render())

    def close(self) -> None:
        for own in self._simulators:
            own.close()

    def _task(self, env: int) -> str:
        return self.spec.tasks[self._simulators[env].env.task] if self.spec.tasks else ""

    def _task_field(self, envs: Sequence[int]) -> Arrays:
        if not self.spec.tasks:
            return {}
        return {"context.task": np.array([self._simulators[x].env.task for x in envs], np.float32)}
