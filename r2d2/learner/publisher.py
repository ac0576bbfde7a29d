"""Takes from the learner what its actors need, and sends it to them."""

import numpy as np
import tensorflow as tf

from r2d2.learner.actors import Actors
from r2d2.learner.flat import joined
from r2d2.learner.state import LearnerState, check_finite
from r2d2.pipeline.rollout import PolicyWeights
from r2d2.policy.graph import PolicyGraph


class Publisher:
    def __init__(self, state: LearnerState, graph: PolicyGraph, envs: int) -> None:
        """`envs` is the number in the whole run."""
        self._agent, self._envs = state.agent, envs
        variables = state.variables()
        weights = [variables[name].value for name in graph.weights]
        self._flat = tf.function(lambda: joined(weights), autograph=False).get_concrete_function()

    def flat_weights(self) -> np.ndarray:
        flat = self._flat().numpy()
        check_finite(flat)
        return flat

    def snapshot(self, version: int, envs: int | None = None) -> PolicyWeights:
        return PolicyWeights(version, self.flat_weights(), self._agent.context(envs or self._envs))

    def publish(self, actors: Actors, version: int, wait: bool = False) -> None:
        actors.publish(version, lambda: self.snapshot(version), wait)
