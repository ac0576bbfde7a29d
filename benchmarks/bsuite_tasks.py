"""bsuite's environments as Gymnasium's, and its rules for passing. `pip install bsuite`."""

from typing import Any

import gymnasium as gym
import numpy as np

EPISODES = 10_000


def _made(name: str, size: int, seed: int) -> Any:
    """With the settings of bsuite's own experiments."""
    from bsuite.environments import deep_sea, memory_chain, umbrella_chain

    if name == "deep_sea":
        return deep_sea.DeepSea(size, seed=seed, mapping_seed=42)
    if name == "memory_len":
        return memory_chain.MemoryChain(size, num_bits=1, seed=seed)
    return umbrella_chain.UmbrellaChain(size, n_distractor=20, seed=seed)


class BSuite(gym.Env):
    """An episode's last `info` says whether bsuite counts it as a success."""

    def __init__(self, name: str, size: int) -> None:
        self._name, self._size, self._env = name, size, _made(name, size, 0)
        shape = (int(np.prod(self._env.observation_spec().shape)),)
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.action_space = gym.spaces.Discrete(self._env.action_spec().num_values)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        if seed is not None:
            self._env = _made(self._name, self._size, seed % 2**32)
        return self._env.reset().observation.ravel(), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict]:
        step = self._env.step(int(action))
        info = {"success": step.reward > 0.5} if step.last() else {}
        return step.observation.ravel(), float(step.reward), step.last(), False, info


def success(name: str, size: int, records: list[dict[str, Any]]) -> float:
    """The share of training's episodes that bsuite's rule looks at, from a run's metrics.

    For Deep Sea, that is the highest share so far at any report before episode 2^size + 100.
    """
    ended = [x for x in records if "episode/info/success" in x]
    episodes = np.array([x["episodes"] for x in ended])
    right = np.cumsum(np.diff(episodes, prepend=0) * [x["episode/info/success"] for x in ended])
    if name == "deep_sea":
        return float((right / episodes)[episodes < min(2**size + 100, EPISODES)].max(initial=0))
    return float(np.interp(EPISODES, episodes, right) / EPISODES)
