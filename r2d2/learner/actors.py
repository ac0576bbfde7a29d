"""What the learner needs of its actors, wherever they run."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from r2d2.envs.batch import Outcome
from r2d2.envs.failures import Failure
from r2d2.pipeline.rollout import PolicyWeights


class Actors(Protocol):
    def publish(
        self, version: int, snapshot: Callable[[], PolicyWeights], wait: bool = False
    ) -> None:
        """`snapshot` is called only on a rank that writes a store."""

    def begin_evaluation(self, weights: np.ndarray, seed: int) -> None: ...

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        """The result of the evaluation begun last, or None if it needs longer."""

    def failures(self) -> list[Failure]:
        """What was restarted since the last call. It is called in every round."""
