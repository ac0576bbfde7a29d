"""Any `gymnasium.vector.VectorEnv`, in each autoreset mode, as one simulator to its host."""

import copy
from dataclasses import replace
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from r2d2.config.environment import EnvSettings
from r2d2.data.conventions import MASK_METHOD, SIGNATURES
from r2d2.data.spaces import describe
from r2d2.data.spec import EnvSpec
from r2d2.envs.simulator import Begin, EpisodeSetup, Simulator
from r2d2.system.errors import InputError, SimulatorError

Shown = tuple[Any, dict[str, Any]]  # One environment's observation and `info`.
_FINAL = ("final_obs", "final_observation", "final_info")


class VectorSurvey(NamedTuple):
    spec: EnvSpec
    size: int
    resets_at_once: bool = False  # Or else the step after an episode's last begins the next.


class Batched:
    """`step` adds a sixth value: the last and the first of each one that was reset at once."""

    def __init__(self, settings: EnvSettings, envs: gym.vector.VectorEnv) -> None:
        self._settings, self._envs, self.close = settings, envs, envs.close
        try:
            self._mode = AutoresetMode(envs.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        except ValueError as error:
            names = ", ".join(mode.value for mode in AutoresetMode)
            raise InputError(f"{settings.id}: {error}. Use one of {names}.") from None
        own = envs.unwrapped
        self._masks = getattr(own, MASK_METHOD, None) if settings.seeks_more_masks else None

    def describe(self, simulator: Simulator) -> VectorSurvey:
        settings, envs = self._settings, self._envs
        for name in "single_observation_space", "single_action_space", "num_envs":
            if getattr(envs, name, None) is None:
                raise InputError(f"{settings.id} is a VectorEnv without {name}. Set it.")
        masked = settings.mask_key in simulator.advance(Begin(EpisodeSetup(), [0])).info
        spaces = envs.single_observation_space, envs.single_action_space
        spec = describe(*spaces, settings, masked, settings.frame_stack or 1)
        if spec.sequences():
            raise InputError("A Sequence space has no vector form. Give single environments.")
        at_once = self._mode != AutoresetMode.NEXT_STEP
        return VectorSurvey(replace(spec, mask_method=bool(self._masks)), envs.num_envs, at_once)

    def reset(self, seed: list[int]) -> tuple[Any, ...]:
        return self._checked(self._envs.reset(seed=seed[0]), 2)

    def step(self, actions: Any) -> tuple[Any, ...]:
        result = self._checked(self._envs.step(actions), 5)
        ended = np.logical_or(result[2], result[3])
        if self._mode == AutoresetMode.NEXT_STEP or not ended.any():
            return result
        envs = ended.nonzero()[0].tolist()
        if self._mode == AutoresetMode.SAME_STEP:
            info = {key: x for key, x in result[4].items() if key not in _FINAL}
            return *result[:4], info, {env: self._same_step(result, info, env) for env in envs}
        result = copy.deepcopy(result[0]), *map(np.array, result[1:4]), _copied(result[4])
        begun = self._checked(self._envs.reset(options={"reset_mask": ended}), 2)
        return *result, {env: (one_of(result[::4], env), one_of(begun, env)) for env in envs}

    def render(self) -> Any:
        frames = self._envs.render()
        return None if frames is None else frames[0]

    def _same_step(self, result: Any, info: dict[str, Any], env: int) -> tuple[Shown, Shown]:
        """Without `final_info`, an `info` is of the step, though its mask is the new episode's."""
        (first, own), key = one_of((result[0], info), env), self._settings.mask_key
        finals = next((result[4][name] for name in _FINAL[:2] if name in result[4]), None)
        if finals is None and not result[2][env]:
            raise SimulatorError(
                f"{self._settings.id} resets in the same step, but gave no info['final_obs'] for a "
                "truncated episode, whose return depends on it. Give it."
            )
        final = first if finals is None else one_of(finals, env)
        if "final_info" in result[4]:
            return (final, one_of(result[4]["final_info"], env) or {}), (first, own)
        mask: dict[Any, Any] = {key: own.pop(key)} if key in own else {}
        return (final, own), (first, mask)

    def _checked(self, result: Any, values: int) -> tuple[Any, ...]:
        if not (isinstance(result, tuple) and len(result) == values):
            raise SimulatorError(f"{self._settings.id} gave {result!r:.80}. {SIGNATURES}.")
        masks = {self._settings.mask_key: np.array(self._masks())} if self._masks else {}
        info = result[-1] or {}
        if not isinstance(info, dict):
            raise SimulatorError(f"{self._settings.id}: `info` must be one dict of arrays.")
        return *result[:-1], masks | info


def one_of(values: Any, env: int) -> Any:
    """In an `info`, the flags under `_key` say which environments have `key`."""
    if isinstance(values, tuple):
        return tuple(one_of(own, env) for own in values)
    if not isinstance(values, dict):
        batched = isinstance(values, list) or np.ndim(values)
        return values[env] if batched and env < len(values) else None
    return {
        key: one_of(own, env)
        for key, own in values.items()
        if not str(key).startswith("_") and (f"_{key}" not in values or values[f"_{key}"][env])
    }


def _copied(info: Any) -> Any:
    """Only its arrays, as it may hold what cannot be copied."""
    if isinstance(info, dict):
        return {key: _copied(value) for key, value in info.items()}
    return info.copy() if isinstance(info, np.ndarray) else info
