"""What the learner needs of its actors, wherever they run."""

from typing import Protocol

from r2d2.pipeline.rollout import PolicyWeights
from r2d2.processes.supervisor import Failure


class Actors(Protocol):
    takes_weights: bool  # False where another rank writes their store.

    def publish(self, weights: PolicyWeights, wait: bool) -> None:
        """Safe from any one thread at a time."""

    def expect(self, version: int, wait: bool) -> None:
        """Says that this version is on its way. With `wait`, it waits for all actors to start."""

    def failures(self) -> list[Failure]:
        """What was restarted since the last call. It is called in every round."""
