"""Batches of environments. Each adapter gives what a Gymnasium vector environment would."""

import copy
import functools
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode

from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.data.conventions import MASK_METHOD
from r2d2.data.spaces import describe
from r2d2.envs.adapters.single import five_values, wrapper_attribute
from r2d2.envs.goals import has_goals
from r2d2.envs.plain import BEFORE, Began, Begin, Restart, Restarted, Survey
from r2d2.envs.values import one_of, to_numpy
from r2d2.envs.wrappers import MaskFromMethod

_FINAL_NAMES = {"final_observation": "final_obs", "_final_observation": "_final_obs"}
_ALTERING = {
    "observations": gym.vector.VectorObservationWrapper,
    "rewards": gym.vector.VectorRewardWrapper,
}


class Batch:
    """A `gymnasium.vector.VectorEnv`, of arrays or of tensors."""

    def __init__(self, envs: Any, settings: EnvSettings) -> None:
        self.envs = envs
        self.core = getattr(envs, "unwrapped", envs)
        self._mask_key = settings.mask_key
        self._device: Any = None  # That of its observations, if they are PyTorch's.
        self._masks = self._own(MASK_METHOD) if settings.seeks_more_masks else None
        self._masks_by_method = bool(self._masks)
        if settings.seeks_masks and settings.strict and not self._masks:
            self._seek_masks_of_members()

    @property
    def members(self) -> list[gym.Env]:
        """The single environments that it steps in this process."""
        found = getattr(self.core, "envs", None)
        return found if isinstance(found, list) and isinstance(found[0], gym.Env) else []

    @property
    def autoreset(self) -> Any:
        return self.envs.metadata.get("autoreset_mode")

    @property
    def resets_one(self) -> bool:
        known = isinstance(self.core, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv)
        return known or self.autoreset in (AutoresetMode.DISABLED, AutoresetMode.DISABLED.value)

    def declared(self) -> dict[str, Any]:
        names = "single_observation_space", "single_action_space", "num_envs"
        return {name: self._own(name) for name in names}

    def survey(self, settings: EnvSettings, first: Callable[[], Any]) -> Survey:
        seen, done, size = self.declared().values()
        info = first()[1]
        masked = settings.mask_key in (info[0] if isinstance(info, list) else info)
        spec = describe(seen, done, settings, masked, settings.frame_stack or 1)
        goals = settings.strict and has_goals(self, seen, settings, spec)
        return Survey(
            Form.RESETTABLE if self.resets_one else Form.BATCH,
            {"": replace(spec, mask_method=self._masks_by_method, goals=goals)},
            size,
            AutoresetMode(self.autoreset) if self.autoreset else None,
            alters=tuple(what for what, kind in _ALTERING.items() if self._has_wrapper(kind)),
        )

    def begin(self, request: Begin) -> Began:
        seed = None if request.seed is None else int(np.ravel(request.seed)[0])
        return Began(self._plain(self._reset(seed)))

    def step(self, request: Any) -> Any:
        if type(request) is Restart:
            return self._restart(request.streams)
        return self._plain(self._step(request if self._device is None else self._torch(request)))

    def method(self, name: str) -> Any:
        return self._own(name) or self._of_a_member(name)

    def has_remotely(self, name: str) -> bool:
        """Whether members in other processes have this attribute."""
        remote = isinstance(self.core, gym.vector.AsyncVectorEnv)
        return remote and self.core.call("has_wrapper_attr", name)[0]

    def render(self) -> Any:
        frames = self.envs.render()
        return None if frames is None else self._arrays(frames[0])

    def close(self) -> None:
        self.envs.close()

    def _reset(self, seed: int | None) -> Any:
        return self.envs.reset(seed=seed)

    def _step(self, actions: Any) -> Any:
        """Of six values, the cost is also that of an ended episode's last step."""
        given = self.envs.step(actions)
        result = five_values(given)
        if result is not given and (finals := result[4].get("final_info")) is not None:
            result[4]["final_info"] = _with_costs(finals, given[2])
        return result

    def _restart(self, streams: list[int]) -> Restarted:
        shown = self._plain(self.envs.reset(options=self._reset_options(streams)))
        return Restarted([one_of(shown, stream) for stream in streams], shown[0])

    def _reset_options(self, streams: list[int]) -> dict[str, Any]:
        return {"reset_mask": np.isin(np.arange(self._own("num_envs")), streams)}

    def _has_wrapper(self, kind: type) -> bool:
        return any(isinstance(layer, kind) for layer in layers(self.envs))

    def _own(self, name: str) -> Any:
        found = (getattr(layer, name, None) for layer in [*layers(self.envs), self.core])
        return next((x for x in found if x is not None), None)

    def _of_a_member(self, name: str) -> Any:
        if self.members:
            return wrapper_attribute(self.members[0], name)
        if not self.has_remotely(name):
            return None
        # A copy is called here, as an error in a member would end that one's process.
        method = functools.cache(lambda: self._copy_of(name))
        return lambda *arguments: method()(*arguments)

    def _copy_of(self, name: str) -> Any:
        return self._spare.get_wrapper_attr(name)

    @functools.cached_property
    def _spare(self) -> gym.Env:
        return self.core.env_fns[0]()

    def _seek_masks_of_members(self) -> None:
        self._masks_by_method = self._of_a_member(MASK_METHOD) is not None
        if self._masks_by_method and self.members:
            self.members[:] = [MaskFromMethod(x, str(self._mask_key)) for x in self.members]
        elif self._masks_by_method:
            self._masks = self._remote_masks

    def _remote_masks(self) -> Any:
        return self.core.call(MASK_METHOD)

    def _plain(self, result: Any) -> Any:
        """In NumPy, with Gymnasium's names, and with the masks in `info`."""
        if not (isinstance(result, tuple) and isinstance(result[-1], dict | list | None)):
            return result
        *values, info = self._arrays(result)
        masks = self._arrays(self._masks()) if self._masks else None
        if isinstance(info, list):
            if masks is not None:
                info = [{self._mask_key: x} | own for x, own in zip(masks, info, strict=False)]
            return *values, info
        info = {_FINAL_NAMES.get(key, key): x for key, x in (info or {}).items()}
        return *values, info if masks is None else {self._mask_key: list(masks)} | info

    def _arrays(self, tree: Any) -> Any:
        if isinstance(tree, np.ndarray | np.generic):
            return tree
        if isinstance(tree, Mapping):
            return {key: self._arrays(value) for key, value in tree.items()}
        if isinstance(tree, tuple):
            return tuple(map(self._arrays, tree))
        if self._device is None and hasattr(tree, "detach"):
            self._device = tree.device
        return to_numpy(tree) if hasattr(tree, "__array__") else tree

    def _torch(self, actions: Any) -> Any:
        import torch

        if isinstance(actions, dict):
            return {key: self._torch(value) for key, value in actions.items()}
        if isinstance(actions, tuple):
            return tuple(map(self._torch, actions))
        return torch.as_tensor(actions, device=self._device)


class BatchAsEnv(Batch):
    """A `gymnasium.Env` that is a batch. Isaac Lab's are, and they reset in the same step.

    Where it gives no final observation, the one before stands in, as in Isaac Lab's own trainers.
    """

    def _plain(self, result: Any) -> Any:
        result = super()._plain(result)
        if isinstance(result, tuple) and isinstance(result[-1], dict):
            if len(result) == 5:
                result[-1][BEFORE] = self._before
            self._before: Any = copy.deepcopy(result[0])
        return result


class ManiSkill(Batch):
    resets_one = True

    def _reset_options(self, streams: list[int]) -> dict[str, Any]:
        return {"env_idx": self._torch(np.array(streams))}


class EnvPool(Batch):
    """Its `reset` gives only the streams that it has reset."""

    resets_one = True

    def _reset(self, seed: int | None) -> Any:
        return self.envs.reset()  # It took its seed when it was built.

    def _restart(self, streams: list[int]) -> Restarted:
        shown = self._plain(self.envs.reset(options=self._reset_options(streams)))
        order = shown[1]["env_id"].tolist()
        return Restarted([one_of(shown, order.index(stream)) for stream in streams])


def _with_costs(infos: Any, costs: Any) -> Any:
    if isinstance(infos, dict):
        return {key: x for key, x in infos.items() if key != "_cost"} | {"cost": costs}
    return [(info or {}) | {"cost": one_of(costs, place)} for place, info in enumerate(infos)]


def layers(env: Any) -> list[Any]:
    """An environment and all that it wraps, outermost first."""
    found = [env]
    while True:
        outer = found[-1]
        if isinstance(outer, gym.Env | gym.vector.VectorEnv):  # `vars` would slow its attributes.
            wraps = isinstance(outer, gym.Wrapper | gym.vector.VectorWrapper)
            inner = outer.env if wraps else None  # type: ignore[union-attr]
        else:
            inner = getattr(outer, "__dict__", {}).get("venv")
        if inner is None:
            return found
        found.append(inner)
