"""Takes from the learner what its actors need, and sends it to them."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.learner.device_io import read_later
from r2d2.learner.flat import joined
from r2d2.learner.state import Policies, check_finite
from r2d2.loop.actors import Actors
from r2d2.pipeline.rollout import PolicyWeights
from r2d2.policy.policy_set import PolicySet, averaged

_MOST_UNSENT = 2


def on_host(weights: Any) -> np.ndarray:
    """It waits for the device."""
    flat = np.array(weights)
    check_finite(flat)
    return flat


class Publisher:
    def __init__(
        self, policies: Policies, graph: PolicySet, envs: int, background: bool = False
    ) -> None:
        """`envs` is the number in the whole run. With `background`, other threads send."""
        self._agent = policies.first.agent
        self._envs = envs
        self._background = background

        def copying(variables: dict[str, Any]) -> Any:
            def copy() -> tf.Tensor:
                with tf.device(policies.first.updates.device):
                    return joined([tf.convert_to_tensor(variables[name]) for name in graph.weights])

            return tf.function(copy, autograph=False).get_concrete_function()

        self._copy = copying(policies.variables())
        self._copy_mean = copying(averaged(policies.variables()))
        self.draws: Callable[[], dict[str, Any]] = dict  # What goes with the weights.
        self._unsent: list[Future[None]] = []
        self._in_turn = threading.Lock()
        self._newest = -1  # Of the versions that were sent.

    def flat_weights(self) -> np.ndarray:
        return on_host(self._copy())

    def mean_on_device(self) -> tf.Tensor:
        """Actors explore with the newest weights. Their mean is the policy that is scored."""
        return self._copy_mean()

    def snapshot(self, version: int, envs: int | None = None) -> PolicyWeights:
        context = self._agent.context(envs or self._envs)
        return PolicyWeights(version, self.flat_weights(), context, **self.draws())

    def publish(self, actors: Actors, version: int, wait: bool = False) -> None:
        """In the background it costs one copy on the device, and is left out while sending lags."""
        draws = self.draws()

        def send(flat: np.ndarray) -> None:
            check_finite(flat)
            weights = PolicyWeights(version, flat, self._agent.context(self._envs), **draws)
            with self._in_turn:
                if version >= self._newest:
                    actors.publish(weights, wait)
                    self._newest = version

        if not actors.takes_weights:
            actors.expect(version, wait)
        elif wait or not self._background:
            send(self._copy().numpy())
            actors.expect(version, wait)
        elif self._still_unsent() < _MOST_UNSENT:
            self._unsent.append(read_later(self._copy(), send))

    def close(self) -> None:
        for sending in self._unsent:
            sending.exception()

    def _still_unsent(self) -> int:
        for sending in [sending for sending in self._unsent if sending.done()]:
            self._unsent.remove(sending)
            sending.result()  # Raises its error.
        return len(self._unsent)
