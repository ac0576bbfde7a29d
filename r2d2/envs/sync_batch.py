"""Ordinary environments, one after another in this process."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.config.settings import EnvSettings
from r2d2.data import codec
from r2d2.data.spaces import describe
from r2d2.data.spec import Arrays
from r2d2.envs.batch import LockstepBatch, Stepped
from r2d2.envs.failures import Failure
from r2d2.envs.simulator import Simulator
from r2d2.envs.watchdog import pulse
from r2d2.system.errors import InputError


class SyncBatch(LockstepBatch):
    """It skips SyncVectorEnv's merging of `info`."""

    def __init__(self, settings: EnvSettings, simulators: Sequence[Simulator], seed: int) -> None:
        super().__init__(settings, len(simulators))
        self._simulators = simulators
        self._results: list[tuple[Any, ...]] = []
        # Only a reset shows whether `info` has a mask. It may be slow, so its result is kept.
        self._peeked = {seed: simulators[0].reset(seed)}
        masked = settings.mask_key is not None and settings.mask_key in self._peeked[seed][1]
        env, stack = simulators[0].env, settings.frame_stack or 1
        self.spec = describe(env.observation_space, env.action_space, settings, masked, stack)

    def _reset(self, seeds: Sequence[int]) -> Arrays:
        results = []
        for simulator, seed in zip(self._simulators, seeds, strict=True):
            results.append(self._peeked.get(seed) or simulator.reset(seed))
            self._peeked = {}
        observations, infos = zip(*results, strict=True)
        return codec.encode_observations(self.spec, observations, infos, self.settings.mask_key)

    def _step(self, actions: Sequence[np.ndarray]) -> Stepped:
        results: list[tuple[Any, ...]] = []
        self._results = results
        chosen = codec.split_actions(self.spec, actions)
        for own, action, ended in zip(self._simulators, chosen, self._ended.tolist(), strict=True):
            pulse.beats += 1
            try:
                if not ended:
                    results.append(own.env.step(action))
                    continue
                own.back_off.worked(0, True)
                with pulse.during("reset"):
                    observation, info = own.env.reset()
            except InputError:
                raise
            except Exception:
                own.back_off.worked(self._cut_short(len(results)), False)
                observation, info = own.restart()
            results.append((observation, 0.0, False, False, info))
        return self._encode(results)

    def _encode(self, results: list[Any]) -> Stepped:
        if len(results[0]) != 5:
            raise codec.BadValue(
                "step must return observation, reward, terminated, truncated, info"
            )
        observations, rewards, terminal, truncated, infos = zip(*results, strict=True)
        try:
            reward = np.array(rewards, float).reshape(len(results))
        except (ValueError, TypeError):
            reward = np.array([_one_number(x) for x in rewards])
        arrays = codec.encode_observations(self.spec, observations, infos, self.settings.mask_key)
        return arrays, reward, np.array(terminal, bool), np.array(truncated, bool)

    def _blame(self, error: codec.BadValue) -> str:
        for step, result in zip(self._steps, self._results, strict=True):
            try:
                if not np.isfinite(self._encode([result])[1]).all():
                    return f"at step {step} of an episode: {error}"
            except codec.BadValue as own:
                return f"at step {step} of an episode: {own}"
        return super()._blame(error)

    def _last_info(self, env: int) -> dict[str, Any]:
        return self._results[env][4]

    def failures(self) -> list[Failure]:
        found = [failure for own in self._simulators for failure in own.failures]
        for own in self._simulators:
            own.failures.clear()
        return found

    def render(self) -> np.ndarray:
        return np.asarray(self._simulators[0].env.render())

    def close(self) -> None:
        for own in self._simulators:
            own.close()


def _one_number(reward: Any) -> float:
    try:
        return float(np.asarray(reward).item())
    except (ValueError, TypeError):
        raise codec.BadValue(f"reward is {reward!r}, not one number") from None
