"""Environments that come with a vector form of their own, Atari among them.

Each kind has a small adapter, which is one simulator to its host.
"""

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
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.make import find
from r2d2.envs.simulator import Began, Begin, EpisodeSetup, Simulator
from r2d2.envs.streams import SoloStreams, fatal
from r2d2.system.errors import InputError, SimulatorError


class Native:
    """What an id's `vector_entry_point` builds. `reset` takes a seed for each environment."""

    def __init__(self, settings: EnvSettings, index: int, count: int) -> None:
        entry: Any = find(settings.id)
        if not getattr(entry, "vector_entry_point", None):
            raise InputError(f"{settings.id} has no native vector form. Set env.native=false.")
        envs = gym.make_vec(entry.id, count, "vector_entry_point", **as_read(settings.kwargs))
        next_step = gym.vector.AutoresetMode.NEXT_STEP
        if gym.vector.AutoresetMode(envs.metadata.get("autoreset_mode", next_step)) != next_step:
            raise InputError(f"{settings.id} must use next-step autoreset. Set env.native=false.")
        self._settings, self._envs, self.close = settings, envs, envs.close
        self._masks = (
            getattr(envs.unwrapped, MASK_METHOD, None) if settings.seeks_more_masks else None
        )

    def describe(self, simulator: Simulator) -> EnvSpec:
        settings, envs = self._settings, self._envs
        masked = settings.mask_key in simulator.advance(Begin(EpisodeSetup(), [0])).info
        spaces = envs.single_observation_space, envs.single_action_space
        spec = describe(*spaces, settings, masked, settings.frame_stack or 1)
        if spec.sequences():
            raise InputError("A Sequence space has no native vector form. Set env.native=false.")
        return replace(spec, mask_method=bool(self._masks))

    def reset(self, seed: list[int]) -> tuple[Any, ...]:
        return self._checked(self._envs.reset(seed=seed[0]), 2)

    def step(self, actions: Any) -> tuple[Any, ...]:
        return self._checked(self._envs.step(actions), 5)

    def _checked(self, result: Any, values: int) -> tuple[Any, ...]:
        if not (isinstance(result, tuple) and len(result) == values):
            raise SimulatorError(f"{self._settings.id} gave {result!r:.80}. {SIGNATURES}.")
        masks = {self._settings.mask_key: np.array(self._masks())} if self._masks else {}
        return *result[:-1], masks | result[-1]


class Atari:
    """ALE's preprocessing: 4 frames a step, max-pooled, grey, 84 × 84, up to 30 no-ops.

    Rewards stay raw and frames single: clipping and stacking happen on the device.
    """

    def __init__(self, settings: EnvSettings, index: int, count: int) -> None:
        from ale_py.vector_env import AtariVectorEnv

        ours = {"stack_num": "env.frame_stack", "reward_clipping": "env.reward_clip"}
        for key in ours.keys() & settings.kwargs.keys():
            raise InputError(f"env.kwargs.{key} would change what is stored. Use {ours[key]}.")
        entry: Any = find(settings.id)
        kwargs = {**entry.kwargs, "frameskip": 4, "num_threads": 1, **as_read(settings.kwargs)}
        if settings.time_limit:
            kwargs["max_num_frames_per_episode"] = settings.time_limit * kwargs["frameskip"]
        try:
            envs: Any = AtariVectorEnv(num_envs=count, stack_num=1, reward_clipping=False, **kwargs)
        except TypeError as error:
            raise InputError(f"Check env.kwargs of {settings.id}: {error}") from error
        frame = gym.spaces.Box(0, 255, envs.single_observation_space.shape[1:], np.uint8)
        self._envs, self.close, self.spaces = envs, envs.close, (frame, envs.single_action_space)

    def describe(self, simulator: Simulator) -> EnvSpec:
        """Without a look for masks, as a seeded reset loads every game anew."""
        return describe(
            *self.spaces, simulator.settings, False, simulator.settings.frame_stack or 4
        )

    def reset(self, seed: list[int] | None) -> tuple[Any, ...]:
        return self._single(*self._envs.reset(seed=None if seed is None else np.array(seed)))

    def step(self, actions: np.ndarray) -> tuple[Any, ...]:
        return self._single(*self._envs.step(actions))

    def render(self) -> np.ndarray:
        return self._frames[0]

    def _single(self, stacks: np.ndarray, *others: Any) -> tuple[Any, ...]:
        self._frames = stacks[:, 0].copy()
        others[-1].pop("env_id", None)
        return self._frames, *others


class OneAtari(gym.Env):
    """One game with the same preprocessing, to be one task among others."""

    def __init__(self, settings: EnvSettings) -> None:
        self._game = Atari(settings, 0, 1)
        self.observation_space, self.action_space = self._game.spaces

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        return self._game.reset(None if seed is None else [seed])[0][0], {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        frames, reward, terminated, truncated, _ = self._game.step(np.array([action]))
        return frames[0], float(reward[0]), bool(terminated[0]), bool(truncated[0]), {}

    def render(self) -> Any:
        return self._game.render()

    def close(self) -> None:
        self._game.close()


def survey(simulator: Simulator) -> EnvSpec:
    return simulator.built().describe(simulator)


class VectorStreams(SoloStreams):
    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._outcomes = []
        return self._exchange(Begin(self.setup, list(map(int, seeds))))

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        paths = [leaf.path for leaf in self.spec.actions]
        return self._exchange(codec.nest(list(zip(paths, actions, strict=True))))

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        return _of_one(self._observation, place), _of_one(self._info, place)

    def _exchange(self, request: Any) -> Arrays:
        (result,), first = self.host.exchange([0], [request])[1], self._ended.copy()
        if type(result) is Began:
            first[:], result = True, (result.observation, 0.0, False, False, result.info)
        (self._observation, reward, terminal, truncated, self._info), stepped = result, ~first
        ends = terminal & stepped, truncated & stepped
        try:
            return self._row(
                range(self.count), self._encode(), first, np.where(stepped, reward, 0.0), *ends
            )
        except codec.BadValue as error:
            when = "on reset" if first.all() else f"by step {self._steps.max() + 1} of an episode"
            raise fatal(self.settings, error, when) from None

    def _encode(self) -> Arrays:
        spec, observation, key, root = (
            self.spec,
            self._observation,
            self.settings.mask_key,
            "observation",
        )
        arrays = {
            leaf.name(root): codec.column(codec.pick(observation, leaf, root), leaf, root)
            for leaf in spec.observations
        }
        if spec.mask:
            holder = self._info if spec.mask == "info" else observation
            masks = holder.get(key, [None] * self.count)
            if (given := holder.get(f"_{key}")) is not None:
                masks = [mask if has else None for mask, has in zip(masks, given, strict=True)]
            arrays["mask"] = codec.encode_masks(spec, masks)
        else:
            self._refuse_masks([self._info], spec)
            if self.settings.seeks_more_masks and spec.choices:
                refuse_other_masks([observation])
        return arrays


def _of_one(values: Any, env: int) -> Any:
    """In an `info`, the flags under `_key` say which environments have `key`."""
    if isinstance(values, tuple):
        return tuple(_of_one(own, env) for own in values)
    if not isinstance(values, dict):
        return values[env] if isinstance(values, np.ndarray) and values.ndim else None
    return {
        key: _of_one(own, env)
        for key, own in values.items()
        if not str(key).startswith("_") and (f"_{key}" not in values or values[f"_{key}"][env])
    }
