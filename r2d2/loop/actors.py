"""What the learner needs of its actors, wherever they run."""

from typing import Protocol

import numpy as np

from r2d2.envs.failures import Failure
from r2d2.envs.streams import Outcome
from r2d2.pipeline.rollout import PolicyWeights


class Actors(Protocol):
    takes_weights: bool  # False where another rank writes their store.

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        """Safe from any one thread at a time."""

    def expect(self, version: int, wait: bool) -> None:
        """Says that this version is on its way. With `wait`, it waits for all actors to start."""

    def begin_evaluation(
        self, weights: np.ndarray, seed: int, episodes: int, rivals: bool
    ) -> None: ...

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        """The result of the evaluation begun last, or None if it needs longer."""

    def failures(self) -> list[Failure]:
        """What was restarted since the last call. It is called in every round."""
