"""Ordinary environments, one after another in this process."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.conventions import MASK_METHOD, SIGNATURES, refuse_other_masks
from r2d2.data.random_actions import RandomActions
from r2d2.data.spaces import describe
from r2d2.data.spec import Arrays
from r2d2.envs.batch import Directions, LockstepBatch, Outcome, Stepped
from r2d2.envs.make import is_atari
from r2d2.envs.simulated import SimulatedBatch
from r2d2.envs.simulator import CRASHES, Simulator, is_info
from r2d2.envs.watchdog import pulse

_TRIAL_STEPS, _TRIAL_SECONDS = 200, 0.2


class Trial(NamedTuple):
    masked: bool  # `step` gave a mask, though `reset` had none.
    seconds: float  # Of a step.
    cpu_seconds: float


class SyncBatch(LockstepBatch, SimulatedBatch):
    """It skips SyncVectorEnv's merging of `info`."""

    def __init__(self, settings: EnvSettings, simulators: Sequence[Simulator], seed: int) -> None:
        super().__init__(settings, len(simulators))
        self._simulators = simulators
        self._results: list[tuple[Any, ...]] = []
        self._cuts: dict[int, int] = {}  # The step at which an environment's episode is given up.
        # Only a reset shows whether `info` has a mask. It may be slow, so its result is kept.
        self._peeked = {seed: simulators[0].reset(seed)}
        (observation, info), env = self._peeked[seed], simulators[0].env
        masked = settings.mask_key is not None and settings.mask_key in info
        stack = settings.frame_stack or (4 if is_atari(settings) else 1)
        self.spec = describe(env.observation_space, env.action_space, settings, masked, stack)
        if self._may_have_masks:
            refuse_other_masks([info, observation])
        if self.spec.mask == "info" and settings.seeks_masks:
            self.spec = replace(self.spec, mask_method=env.has_wrapper_attr(MASK_METHOD))

    @property
    def _may_have_masks(self) -> bool:
        return bool(self.settings.seeks_masks and self.spec.choices and not self.spec.mask)

    def try_out(self, timed: bool) -> Trial:
        """Takes random steps in the first environment, if there is anything to find out."""
        if not (timed or self._may_have_masks):
            return Trial(False, 0.0, 0.0)
        own, (observation, info) = self._simulators[0], self._peeked.popitem()[1]
        policy, key = RandomActions(self.spec, 0), self.settings.mask_key
        wall, cpu, masked, ended = list[float](), 0.0, False, False
        while not (masked or ended) and len(wall) < _TRIAL_STEPS and sum(wall[2:]) < _TRIAL_SECONDS:
            try:
                row = codec.encode_observations(self.spec, [observation], [info], key)
            except codec.BadValue:  # The run reports it, with its step.
                break
            (action,) = codec.split_actions(self.spec, policy.step(row | {"first": np.ones(1)})[0])
            cpu, began = cpu - time.process_time(), time.perf_counter()
            try:
                with pulse.during("step"):
                    observation, _, terminal, truncated, info = own.env.step(action)
                ended, masked = (
                    bool(terminal or truncated),
                    self._may_have_masks and key in (info or {}),
                )
            except CRASHES as error:
                ended = bool(own.restart(error))
            wall.append(time.perf_counter() - began)
            cpu += time.process_time()
        # The first step may load what the others use. On a busy machine, a few wait for a core.
        return Trial(masked, float(np.median(wall[1:] or wall or [0])), cpu / max(len(wall), 1))

    def direct(self, directions: Directions) -> None:
        super().direct(directions)
        self._peeked = {}

    def _reset(self, seeds: Sequence[int]) -> Arrays:
        results = []
        for simulator, seed in zip(self._simulators, seeds, strict=True):
            results.append(self._peeked.get(seed) or simulator.reset(seed))
            self._peeked = {}
        observations, infos = zip(*results, strict=True)
        self._results = [(observation, 0.0, False, False, info) for observation, info in results]
        row = codec.encode_observations(self.spec, observations, infos, self.settings.mask_key)
        return row | self._task_field(range(self.count))

    def _step(self, actions: Sequence[np.ndarray]) -> Stepped:
        results: list[tuple[Any, ...]] = []
        self._results = results
        for env in [env for env, step in self._cuts.items() if self._steps[env] > step]:
            del self._cuts[env]
            self._cut_short(env)
        chosen = codec.split_actions(self.spec, actions)
        for own, action, ended in zip(self._simulators, chosen, self._ended.tolist(), strict=True):
            pulse.beats += 1
            try:
                if not ended:
                    results.append(own.env.step(action))
                    continue
                own.back_off.worked(0, True)
                observation, info = own.begin_episode()
            except CRASHES as error:
                own.back_off.worked(self._cut_short(len(results)), False)
                observation, info = own.restart(error)
            results.append((observation, 0.0, False, False, info))
        stepped = self._encode(results)
        stepped[0].update(self._task_field(range(self.count)))
        return stepped

    def _encode(self, results: list[Any]) -> Stepped:
        try:
            observations, rewards, terminal, truncated, infos = zip(*results, strict=True)
        except (ValueError, TypeError):
            raise codec.Misfit(f"step gave {results[0]!r:.80}. {SIGNATURES}") from None
        if any(infos):
            if not all(map(is_info, infos)):
                raise codec.Misfit(f"`info` is no dict. {SIGNATURES}")
            if not self.spec.mask:
                self._refuse_masks(infos)
        return (
            codec.encode_observations(self.spec, observations, infos, self.settings.mask_key),
            one_each(rewards, float, "reward"),
            one_each(terminal, bool, "terminated"),
            one_each(truncated, bool, "truncated"),
        )

    def _blame(self, error: codec.BadValue) -> str:
        for step, result in zip(self._steps, self._results, strict=True):
            try:
                if not np.isfinite(self._encode([result])[1]).all():
                    return f"at step {step} of an episode: {error}"
            except codec.BadValue as own:
                return f"at step {step} of an episode: {own}"
        return super()._blame(error)

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        return self._results[place][0], self._results[place][4] or {}

    def _last_info(self, env: int) -> dict[str, Any]:
        return self._results[env][4]

    def stagger(self, outcomes: list[Outcome]) -> None:
        for place, outcome in list(enumerate(outcomes))[1:]:
            self._cuts[outcome.env] = max(1, outcome.steps * place // len(outcomes))


def one_each(values: Sequence[Any], dtype: type, name: str) -> np.ndarray:
    """Each may be an array of one number."""
    with contextlib.suppress(ValueError, TypeError):
        return np.array(values, dtype).reshape(len(values))
    try:
        return np.array([np.asarray(value).item() for value in values], dtype)
    except (ValueError, TypeError):
        raise codec.Misfit(f"{name} is {values[0]!r:.80}, not one number") from None
