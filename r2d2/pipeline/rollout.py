"""What passes between the learner and its actors."""

from collections.abc import Sequence, Set
from typing import NamedTuple, Protocol

import numpy as np

from r2d2.data.episodes import Episode
from r2d2.data.spec import Arrays
from r2d2.envs.plain import EpisodeSetup
from r2d2.envs.streams import Outcome
from r2d2.processes.supervisor import Failure


class PolicyWeights(NamedTuple):
    """What the learner publishes."""

    version: int  # The number of updates so far.
    weights: np.ndarray
    context: Arrays  # Each has a row for each environment of the run.
    setup: EpisodeSetup | None = None  # With tasks or controls.
    opponent: tuple[int, np.ndarray] | None = None  # A version from the pool, and its weights.


class Width(NamedTuple):
    """What actors are told of the run's stage."""

    stage: int = 0
    envs_growth: float = 1.0  # Since the first stage.
    batch_size: int = 0  # This rank's, after the first stage.


class Rollout(NamedTuple):
    segments: Arrays  # At most one for each of the actor's environments.
    outcomes: list[Outcome]
    episodes: list[Episode]  # Whole ones, if log.episodes is on.
    seconds: dict[str, float]  # By phase.
    failures: Sequence[Failure] = ()
    constants: Set[tuple[str, int]] = (
        frozenset()
    )  # The inputs that its actor has never seen change.


class RolloutSource(Protocol):
    in_process: bool  # It makes a rollout when it is asked for one.
    width: Width  # For the rollouts that are asked for from now on.

    def next_rollout(self, timeout: float) -> Rollout | None:
        """Taking a rollout lets its actor begin another."""
