"""Atari games, in ALE's own vector environment."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.config.variables import as_read
from r2d2.data.conventions import LIFE_LOST
from r2d2.data.spaces import describe
from r2d2.envs.plain import Began, Begin, Survey
from r2d2.envs.registry import find
from r2d2.envs.values import one_of
from r2d2.errors import InputError

FRAMES = 4  # Stacked by default.


class Atari:
    """ALE's preprocessing: 4 frames a step, max-pooled, grey, resized, up to 30 no-ops.

    Rewards stay raw and frames single: clipping and stacking happen on the device.
    """

    def __init__(self, settings: EnvSettings, count: int) -> None:
        from ale_py.vector_env import AtariVectorEnv

        ours = {"stack_num": "env.frame_stack", "reward_clipping": "env.reward_clip"}
        for key in ours.keys() & settings.kwargs.keys():
            raise InputError(f"env.kwargs.{key} would change what is stored. Use {ours[key]}.")
        entry: Any = find(settings.id)
        size = dict.fromkeys(("img_height", "img_width"), settings.frame_size)
        kwargs = entry.kwargs | size | {"frameskip": 4, "num_threads": 1} | as_read(settings.kwargs)
        if settings.time_limit:
            kwargs["max_num_frames_per_episode"] = settings.time_limit * kwargs["frameskip"]
        try:
            envs: Any = AtariVectorEnv(num_envs=count, stack_num=1, reward_clipping=False, **kwargs)
        except TypeError as error:
            raise InputError(f"Check env.kwargs of {settings.id}: {error}") from error
        envs.metadata.pop("autoreset_mode", None)  # ALE puts it in the dict that all batches share.
        frame = gym.spaces.Box(0, 255, envs.single_observation_space.shape[1:], np.uint8)
        self.core = envs
        self.close = envs.close
        self._lives = np.zeros(count, int)
        self.spaces = (frame, envs.single_action_space)

    def survey(self, settings: EnvSettings, first: Callable[[], Any]) -> Survey:
        """Without a look for masks, as a seeded reset loads every game anew."""
        spec = describe(*self.spaces, settings, False, settings.frame_stack or FRAMES)
        return Survey(Form.ATARI, {"": spec}, self.core.num_envs, AutoresetMode.NEXT_STEP)

    def begin(self, request: Begin) -> Began:
        return Began(self.reset(request.seed))

    def reset(self, seeds: list[int] | None) -> tuple[Any, ...]:
        return self._single(*self.core.reset(seed=None if seeds is None else np.array(seeds)))

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        return self._single(*self.core.step(actions))

    def method(self, name: str) -> None:
        return None

    def render(self) -> np.ndarray:
        return self._frames[0]

    def _single(self, stacks: np.ndarray, *others: Any) -> tuple[Any, ...]:
        self._frames = stacks[:, 0].copy()
        info = others[-1]
        info.pop("env_id", None)
        info[LIFE_LOST] = info["lives"] < self._lives
        self._lives = info["lives"].copy()
        return self._frames, *others


class OneAtari(gym.Env):
    """One game with the same preprocessing, to be one task among others."""

    def __init__(self, settings: EnvSettings) -> None:
        self._game = Atari(settings, 1)
        self.observation_space, self.action_space = self._game.spaces

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return one_of(self._game.reset(None if seed is None else [seed]), 0)

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        return one_of(self._game.step(np.array([action])), 0)

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        self._game.close()
