"""Stable-Baselines3's `VecEnv`: four values, a list of infos, and one flag for both ends."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from r2d2.data.conventions import MASK_METHOD
from r2d2.envs.adapters.batches import Batch
from r2d2.envs.plain import Restarted


class VecEnv(Batch):
    autoreset = AutoresetMode.SAME_STEP

    @property
    def resets_one(self) -> bool:
        return self.envs is self.core and hasattr(self.core, "env_method")  # Or wrappers miss it.

    def declared(self) -> dict[str, Any]:
        return {name: self._own(name) for name in ("observation_space", "action_space", "num_envs")}

    def has_remotely(self, name: str) -> bool:
        return not self.members and hasattr(self.core, "has_attr") and self.core.has_attr(name)

    def render(self) -> Any:
        return self.envs.get_images()[0]

    def _reset(self, seed: int | None) -> Any:
        if seed is not None and hasattr(self.envs, "seed"):
            self.envs.seed(seed)
        return self.envs.reset(), self._reset_infos()

    def _step(self, actions: Any) -> Any:
        result = self.envs.step(actions)
        if not (isinstance(result, tuple) and len(result) == 4):
            return result
        observations, rewards, ended, infos = result
        cut = np.array([bool(info.get("TimeLimit.truncated")) for info in infos])
        infos = list(infos)
        firsts = self._reset_infos()
        for stream in np.flatnonzero(ended).tolist():
            last = {k: x for k, x in infos[stream].items() if k != "TimeLimit.truncated"}
            final = last.pop("terminal_observation", None)
            infos[stream] = firsts[stream] | {"final_obs": final, "final_info": last}
        return (
            observations,
            rewards,
            np.where(cut, False, ended),
            np.where(cut, ended, False),
            infos,
        )

    def _restart(self, streams: list[int]) -> Restarted:
        firsts = self.envs.env_method("reset", indices=streams)
        masks = self._masks() if self._masks else None
        for stream, (_, info) in zip(streams, firsts, strict=True):
            if masks is not None:
                info.setdefault(self._mask_key, masks[stream])
        return Restarted(firsts)

    def _reset_infos(self) -> list[dict[str, Any]]:
        return list(getattr(self.core, "reset_infos", [{}] * self.envs.num_envs))

    def _copy_of(self, name: str) -> Any:
        return self.core.get_attr(name, [0])[0]

    def _remote_masks(self) -> Any:
        return self.core.env_method(MASK_METHOD)
