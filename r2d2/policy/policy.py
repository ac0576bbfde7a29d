"""A trained policy for one environment, in the environment's own terms."""

from typing import Any

import numpy as np

from r2d2.data import codec
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Stepper
from r2d2.system.errors import InputError


class Policy:
    def __init__(
        self,
        graph: PolicyGraph,
        weights: np.ndarray,
        mask_key: str | None,
        greedy: bool,
        seed: int | None,
    ) -> None:
        runtime = make_runtime(graph)
        runtime.set_weights(weights)
        self._stepper = Stepper(graph, runtime, 1, seed, greedy)
        self._stepper.set_context(graph.evaluated(1))
        self._env, self._mask_key = graph.env.for_policy(), mask_key
        self._first = True

    def reset(self) -> None:
        """Forgets the episode so far. Call it with each reset of the environment."""
        self._first = True

    def act(
        self,
        observation: Any,
        reward: float = 0.0,
        info: dict[Any, Any] | None = None,
        mask: Any = None,
    ) -> Any:
        """`reward` came with the observation. An action mask is in `info`, or else is `mask`."""
        if mask is not None:
            if self._env.mask != "info":
                raise InputError("This policy was trained without such a mask. Leave mask= out.")
            info = {self._mask_key: mask}
        if self._env.mask == "info" and info is None:
            raise InputError(
                "This policy was trained with a mask. Pass info=, or mask=env.action_masks()."
            )
        try:
            row = codec.encode_observations(self._env, [observation], [info], self._mask_key)
        except codec.BadValue as error:
            raise InputError(f"{error}.") from None
        row["first"] = np.array([self._first])
        row["reward"] = np.array([0.0 if self._first else reward], np.float32)
        self._first = False
        return codec.split_actions(self._env, self._stepper.step(row)[0])[0]
