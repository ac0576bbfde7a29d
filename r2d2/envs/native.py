"""Environments that come with a vector form of their own, Atari among them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.variables import as_read
from r2d2.data import codec
from r2d2.data.conventions import MASK_METHOD, SIGNATURES, refuse_other_masks
from r2d2.data.spaces import describe
from r2d2.data.spec import Arrays
from r2d2.envs.batch import LockstepBatch, Stepped
from r2d2.envs.make import find
from r2d2.system.errors import InputError, SimulatorError


def native_batch(settings: EnvSettings, count: int) -> "NativeBatch":
    entry: Any = find(settings.id)
    if not getattr(entry, "vector_entry_point", None):
        raise InputError(f"{settings.id} has no native vector form. Set env.native=false.")
    envs = gym.make_vec(entry.id, count, "vector_entry_point", **as_read(settings.kwargs))
    return NativeBatch(settings, envs, envs.single_observation_space, settings.frame_stack or 1)


class NativeBatch(LockstepBatch):
    def __init__(
        self, settings: EnvSettings, envs: Any, shown: gym.Space, frame_stack: int
    ) -> None:
        super().__init__(settings, envs.num_envs)
        next_step = gym.vector.AutoresetMode.NEXT_STEP
        if gym.vector.AutoresetMode(envs.metadata.get("autoreset_mode", next_step)) != next_step:
            raise InputError(f"{settings.id} must use next-step autoreset. Set env.native=false.")
        self._envs, method = envs, getattr(envs.unwrapped, MASK_METHOD, None)
        self._mask_method = method if settings.seeks_more_masks else None
        self._info: dict[str, Any] = {}
        self.spec = describe(shown, envs.single_action_space, settings, self._masked(), frame_stack)
        self.spec = replace(self.spec, mask_method=bool(self._mask_method))
        if self.spec.sequences():
            raise InputError("A Sequence space has no native vector form. Set env.native=false.")

    def _masked(self) -> bool:
        return self.settings.mask_key in self._with_masks(
            self._checked(self._envs.reset(seed=0), 2)[1]
        )

    def _checked(self, result: Any, values: int) -> tuple[Any, ...]:
        if not (isinstance(result, tuple) and len(result) == values):
            raise SimulatorError(f"{self.settings.id} gave {result!r:.80}. {SIGNATURES}.")
        return result

    def _with_masks(self, info: dict[str, Any]) -> dict[str, Any]:
        if self._mask_method is None:
            return info
        return {str(self.settings.mask_key): np.array(self._mask_method())} | info

    def _reset(self, seeds: Sequence[int]) -> Arrays:
        return self._encode(*self._envs.reset(seed=seeds[0]))

    def _step(self, actions: Sequence[np.ndarray]) -> Stepped:
        nested = codec.nest([(x.path, a) for x, a in zip(self.spec.actions, actions, strict=True)])
        observation, reward, terminal, truncated, info = self._checked(self._envs.step(nested), 5)
        stepped = ~self._ended
        arrays = self._encode(observation, info)
        return arrays, np.where(stepped, reward, 0.0), terminal & stepped, truncated & stepped

    def _encode(self, observation: Any, info: dict[str, Any]) -> Arrays:
        self._info, root = info, "observation"
        arrays = {
            leaf.name(root): codec.column(codec.pick(observation, leaf, root), leaf, root)
            for leaf in self.spec.observations
        }
        if self.spec.mask and self.settings.mask_key:
            holder = self._with_masks(info) if self.spec.mask == "info" else observation
            masks = holder.get(self.settings.mask_key, [None] * self.count)
            if (given := holder.get(f"_{self.settings.mask_key}")) is not None:
                masks = [mask if has else None for mask, has in zip(masks, given, strict=True)]
            arrays["mask"] = codec.encode_masks(self.spec, masks)
        else:
            self._refuse_masks([info])
            if self.settings.seeks_more_masks and self.spec.choices:
                refuse_other_masks([observation])
        return arrays

    def _last_info(self, env: int) -> dict[str, Any]:
        info = self._info
        return {
            key: values[env]
            for key, values in info.items()
            if isinstance(values, np.ndarray)
            and not key.startswith(("_", "env_id"))
            and (f"_{key}" not in info or info[f"_{key}"][env])
        }

    def close(self) -> None:
        self._envs.close()


class AtariBatch(NativeBatch):
    """ALE's preprocessing: 4 frames a step, max-pooled, grey, 84 × 84, up to 30 no-ops.

    Rewards stay raw and frames single: clipping and stacking happen on the device.
    """

    def __init__(self, settings: EnvSettings, count: int) -> None:
        super().__init__(settings, *_atari(settings, count), settings.frame_stack or 4)

    def _masked(self) -> bool:
        return False  # Without asking, as a seeded reset loads every game anew.

    def _reset(self, seeds: Sequence[int]) -> Arrays:
        return self._encode(*self._envs.reset(seed=np.array(seeds)))

    def _encode(self, observation: Any, info: dict[str, Any]) -> Arrays:
        self._info, self._frames = info, observation[:, 0].copy()
        return {"observation": self._frames}

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        return self._frames[place], {}

    def render(self) -> np.ndarray:
        return self._frames[0]


class OneAtari(gym.Env):
    """One game with the same preprocessing, to be one task among others."""

    def __init__(self, settings: EnvSettings) -> None:
        self._envs, self.observation_space = _atari(settings, 1)
        self.action_space = self._envs.single_action_space

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        self._frame = self._envs.reset(seed=seed)[0][0, 0]
        return self._frame, {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        frames, reward, terminated, truncated, _ = self._envs.step(np.array([action]))
        self._frame = frames[0, 0]
        return self._frame, float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        return self._frame

    def close(self) -> None:
        self._envs.close()


def _atari(settings: EnvSettings, count: int) -> tuple[Any, gym.Space]:
    """ALE's vector environment, and the space of one frame."""
    from ale_py.vector_env import AtariVectorEnv

    ours = {"stack_num": "env.frame_stack", "reward_clipping": "env.reward_clip"}
    for key in ours.keys() & settings.kwargs.keys():
        raise InputError(f"env.kwargs.{key} would change what is stored. Use {ours[key]}.")
    entry: Any = find(settings.id)
    kwargs = {**entry.kwargs, "frameskip": 4, "num_threads": 1, **as_read(settings.kwargs)}
    if settings.time_limit:
        kwargs["max_num_frames_per_episode"] = settings.time_limit * kwargs["frameskip"]
    try:
        envs = AtariVectorEnv(num_envs=count, stack_num=1, reward_clipping=False, **kwargs)
    except TypeError as error:
        raise InputError(f"Check env.kwargs of {settings.id}: {error}") from error
    shape: Any = envs.single_observation_space.shape
    return envs, gym.spaces.Box(0, 255, shape[1:], np.uint8)
