"""A trained policy for one environment, in the environment's own terms."""

from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.variables import as_read, as_written, expanded
from r2d2.data import codec
from r2d2.errors import InputError
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.predictor import Predictor, Seen, State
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
        self._predictor = Predictor(graph, weights, settings.action_repeat, seed)
        self._greedy = greedy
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
        self._state: State | None = None

    def act(
        self,
        observation: Any,
        reward: float | None = None,
        info: dict[Any, Any] | None = None,
        mask: Any = None,
    ) -> Any:
        """`reward` came with the observation. An action mask is in `info`, or else is `mask`."""
        first = self._state is None
        if reward is None and self._reads_reward and not first:
            raise InputError(
                "This policy reads the reward of each step. Call act(observation, reward), and "
                "reset() when an episode begins. With network.previous_reward=false, a run's "
                "policy needs none."
            )
        rewards = np.array([0 if reward is None else np.asarray(reward).item()], float)
        seen = Seen([observation], np.array([first]), rewards, self._masks(observation, info, mask))
        columns, _, self._state = self._predictor.step(seen, self._state, self._greedy)
        return codec.split_actions(self._env, columns)[0]

    def _masks(self, observation: Any, info: dict[Any, Any] | None, mask: Any) -> list[Any] | None:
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
        holder = info if env.mask == "info" else observation
        return [(holder or {}).get(key)] if env.mask else None
