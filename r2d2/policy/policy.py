"""A trained policy for one environment, in the environment's own terms."""

import copy
from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.variables import as_read, as_written, expanded
from r2d2.data import codec, masks
from r2d2.data.spec import Arrays
from r2d2.errors import InputError
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.runtime import make_runtime
from r2d2.policy.stepper import Stepper
from r2d2.user_code.imports import import_object


class Policy:
    """Call `act` on every step of the simulator. It repeats actions as the run did."""

    def __init__(
        self,
        graph: PolicyGraph,
        weights: np.ndarray,
        settings: EnvSettings,
        reads_reward: bool,
        greedy: bool,
        seed: int | None,
    ) -> None:
        runtime = make_runtime(graph)
        runtime.set_weights(weights)
        self._stepper = Stepper(graph, runtime, 1, seed, greedy)
        self._stepper.set_context(graph.evaluated(1))
        self._env, self._settings = graph.env.for_policy(), settings
        self._reads_reward = reads_reward
        self.reset()

    def wrap(self, env: Any) -> Any:
        """The simulator inside the run's env.wrappers, which is what the policy was trained on."""
        for wrapper in self._settings.wrappers:
            ((name, arguments),) = wrapper.items()
            env = import_object(name)(env, **as_read(expanded(as_written(arguments))))
        return env

    def reset(self) -> None:
        """Forgets the episode so far. Call it with each reset of the environment."""
        self._first, self._repeats, self._reward = True, 0, 0.0
        self._mask: Any = None

    def act(
        self,
        observation: Any,
        reward: float | None = None,
        info: dict[Any, Any] | None = None,
        mask: Any = None,
    ) -> Any:
        """`reward` came with the observation. An action mask is in `info`, or else is `mask`."""
        if reward is None and self._reads_reward and not self._first:
            raise InputError(
                "This policy reads the reward of each step. Call act(observation, reward), and "
                "reset() when an episode begins. With network.previous_reward=false, a run's "
                "policy needs none."
            )
        row = self._row(observation, info, mask)
        if reward is not None and (self._env.players or not self._first):
            self._reward += float(np.asarray(reward).item())
        if not self._repeats or not np.array_equal(row.get("mask", 0), self._mask):
            row |= {
                "first": np.array([self._first]),
                "reward": np.array([self._reward], np.float32),
            }
            (self._action,) = codec.split_actions(self._env, self._stepper.step(row)[0])
            self._first, self._repeats, self._reward = False, self._settings.action_repeat, 0.0
        self._repeats, self._mask = self._repeats - 1, row.get("mask", 0)
        return copy.deepcopy(self._action)

    def _row(self, observation: Any, info: dict[Any, Any] | None, mask: Any) -> Arrays:
        env, key = self._env, self._settings.mask_key
        if mask is not None:
            if env.mask != "info":
                raise InputError("This policy was trained without such a mask. Leave mask= out.")
            info = {key: mask}
        if env.mask == "info" and (info is None or (env.mask_method and key not in info)):
            where = "mask=env.action_masks()" if env.mask_method else "info=, or mask="
            raise InputError(f"This policy was trained with a mask. Pass {where}.")
        if env.mask == "observation" and not (isinstance(observation, dict) and key in observation):
            raise InputError(f"This policy was trained with a mask. The observation lacks {key!r}.")
        try:
            row = codec.encode_observations(env, [observation])
            if env.mask:
                holder = info if env.mask == "info" else observation
                row["mask"] = masks.encode(env, [(holder or {}).get(key)])
            return row
        except codec.BadValue as error:
            raise InputError(f"{error}.") from None
