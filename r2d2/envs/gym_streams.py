"""Gymnasium environments, and mixes of them, as streams. It skips SyncVectorEnv's merging."""

import contextlib
import pickle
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
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.envs.goals import has_goals
from r2d2.envs.hosts import Host
from r2d2.envs.make import is_atari
from r2d2.envs.simulator import Began, Begin, EpisodeSetup, Simulator, is_info
from r2d2.envs.streams import Outcome, SoloStreams, fatal, with_masks
from r2d2.envs.threads import Trial, imprint
from r2d2.envs.watchdog import pulse

_TRIAL_STEPS, _TRIAL_SECONDS = 200, 0.2


class GymSurvey(NamedTuple):
    spec: EnvSpec
    seconds: float = 0.0  # Of a step, if it was timed.
    cpu_seconds: float = 0.0
    trial: Trial | None = None  # The same.


def survey(simulator: Simulator, seed: int, trial: bool, timed: bool) -> GymSurvey:
    """Runs where the simulator is. Only a reset shows whether `info` has a mask."""
    settings, key = simulator.settings, simulator.settings.mask_key
    played = Trial(Begin(EpisodeSetup.first(settings), seed), [])
    observation, info, _ = simulator.peek(played.begin)
    env, stack = simulator.env, settings.frame_stack or (4 if is_atari(settings) else 1)
    masked = key is not None and key in info
    spec = describe(env.observation_space, env.action_space, settings, masked, stack)
    spec = replace(spec, goals=not settings.tasks and has_goals(env, spec))
    if spec.mask == "info" and settings.seeks_masks:
        spec = replace(spec, mask_method=env.has_wrapper_attr(MASK_METHOD))
    if may_have_masks := bool(settings.seeks_masks and spec.choices and not spec.mask):
        refuse_other_masks([info, observation])
    if simulator.is_replacement or not (timed or (trial and may_have_masks)):
        return GymSurvey(spec)
    simulator.peeked = None
    policy, wall, cpu = RandomActions(spec, 0), list[float](), 0.0
    while len(wall) < _TRIAL_STEPS and sum(wall[2:]) < _TRIAL_SECONDS:
        try:
            row = codec.encode_observations(spec, [observation], [info], key)
        except codec.BadValue:  # The run reports it, with its step.
            break
        (action,) = codec.split_actions(spec, policy.step(row | {"first": np.ones(1)})[0])
        given = pickle.dumps(action)  # The simulator may change it.
        cpu, began = cpu - time.process_time(), time.perf_counter()
        with pulse.during("step"):
            result = simulator.advance(action)
        wall.append(time.perf_counter() - began)
        cpu += time.process_time()
        if not (type(result) is tuple and len(result) == 5 and is_info(result[4])):
            break
        observation, _, terminal, truncated, info = result
        if timed:
            played.steps.append((given, imprint(result)))
        if masked := may_have_masks and key in (info or {}):
            spec = with_masks(spec) if trial else spec
        if masked or np.any(terminal) or np.any(truncated):
            break
    # The first step may load what the others use. On a busy machine, a few wait for a core.
    seconds = float(np.median(wall[1:] or wall or [0]))
    return GymSurvey(spec, seconds, cpu / max(len(wall), 1), played if timed else None)


class GymStreams(SoloStreams):
    def __init__(self, settings: EnvSettings, host: Host, spec: EnvSpec) -> None:
        super().__init__(settings, host, spec, host.count)
        self._cuts: dict[int, int] = {}  # The step at which an environment's episode is given up.

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._outcomes, self._envs = [], list(range(self.count))
        return self._exchange([Begin(self.setup, int(seed)) for seed in seeds])

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        requests, ended = list(codec.split_actions(self.spec, actions)), self._ended.tolist()
        for place, env in enumerate(self._envs):
            if ended[env] or (self._cuts and self._is_cut(env)):
                requests[place] = Begin(self.setup)
        return self._exchange(requests)

    def given(self, place: int) -> tuple[Any, dict[str, Any]]:
        return self._results[place][0], self._results[place][4] or {}

    def stagger(self, outcomes: list[Outcome]) -> None:
        for place, outcome in list(enumerate(outcomes))[1:]:
            self._cuts[outcome.env] = max(1, outcome.steps * place // len(outcomes))

    def _is_cut(self, env: int) -> bool:
        return self._steps[env] >= self._cuts.get(env, np.inf) and bool(self._cuts.pop(env))

    def _exchange(self, requests: Sequence[Any]) -> Arrays:
        envs, results = self._envs, self._results = self.host.exchange(self._envs, requests)
        self.which, first = (
            None if self.host.together else np.array(envs),
            np.zeros(len(envs), bool),
        )
        for place, result in enumerate(results):
            if type(result) is Began:
                first[place], self._tasks[envs[place]] = True, result.task
                results[place] = result.observation, 0.0, False, False, result.info
        try:
            fields, *others = self._encode(results)
            return self._row(envs, fields | self._task_field(envs), first, *others)
        except codec.BadValue as error:
            for env, began, result in zip(envs, first, results, strict=True):
                when = "on reset" if began else f"at step {self._steps[env] + 1} of an episode"
                try:
                    if not np.isfinite(self._encode([result])[1]).all():
                        raise error
                except codec.BadValue as own:
                    raise fatal(self.settings, own, when) from None
            raise fatal(self.settings, error, "in a step") from None

    def _encode(self, results: list[Any]) -> tuple[Arrays, np.ndarray, np.ndarray, np.ndarray]:
        try:
            observations, rewards, terminal, truncated, infos = zip(*results, strict=True)
        except (ValueError, TypeError):
            raise codec.Misfit(f"step gave {results[0]!r:.80}. {SIGNATURES}") from None
        spec = self.spec
        if any(infos):
            if not all(map(is_info, infos)):
                raise codec.Misfit(f"`info` is no dict. {SIGNATURES}")
            if not spec.mask:
                self._refuse_masks(infos, spec)
        return (
            codec.encode_observations(spec, observations, infos, self.settings.mask_key),
            _one_each(rewards, float, "reward"),
            _one_each(terminal, bool, "terminated"),
            _one_each(truncated, bool, "truncated"),
        )


def _one_each(values: Sequence[Any], dtype: type, name: str) -> np.ndarray:
    """Each may be an array of one number."""
    with contextlib.suppress(ValueError, TypeError):
        return np.array(values, dtype).reshape(len(values))
    try:
        return np.array([np.asarray(value).item() for value in values], dtype)
    except (ValueError, TypeError):
        raise codec.Misfit(f"{name} is {values[0]!r:.80}, not one number") from None
