"""Single environments as streams, one for each simulator of a host."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.spec import Arrays
from r2d2.envs.contract import Steps, after_reset, after_step, breach
from r2d2.envs.hosts.host import Host
from r2d2.envs.plain import Began, Shown, Survey
from r2d2.envs.streams import Outcome, SoloStreams
from r2d2.envs.values import Listed


class SingleStreams(SoloStreams):
    def __init__(self, settings: EnvSettings, host: Host, survey: Survey) -> None:
        super().__init__(settings, host, survey, host.count)
        self._cuts: dict[int, int] = {}  # The step at which an environment's episode is given up.

    def reset(self, seeds: Sequence[int], rebuild: bool = False) -> Arrays:
        self._forget()
        self._envs = list(range(self.count))
        return self._exchange([self._begin(int(seed), rebuild) for seed in seeds])

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        requests = list(codec.split_actions(self.spec, actions))
        for env in [env for env in self._cuts if env in self._envs]:
            if self._steps[env] >= self._cuts[env] and self._playing[env]:
                self._playing[env] = False
                del self._cuts[env]
        playing = self._playing.tolist()
        for place, env in enumerate(() if all(playing) else self._envs):
            if not playing[env]:
                self.host.recovered(env)
                requests[place] = self._begin()
        return self._exchange(requests)

    def given(self, place: int) -> Shown:
        observation, _, _, _, info, *_ = self._results[place]
        return observation, info or {}

    def stagger(self, outcomes: list[Outcome]) -> None:
        for place, outcome in list(enumerate(outcomes))[1:]:
            self._cuts[outcome.env] = max(1, outcome.steps * place // len(outcomes))

    def _exchange(self, requests: Sequence[Any]) -> Arrays:
        envs, results = self.host.exchange(self._envs, requests)
        self._envs = envs
        self._results = results
        self.which = None if self.host.together else np.array(envs)
        first = np.zeros(len(envs), bool)
        for place, result in enumerate(results):
            if type(result) is not tuple or len(result) != 5:
                first[place] = type(result) is Began
                results[place] = self._as_step(envs[place], result)
        observations, rewards, terminated, truncated, infos = zip(*results, strict=True)
        steps = Steps(Listed(observations), rewards, terminated, truncated, Listed(infos), first)
        row = self.contract.rows(self.spec, steps, lambda x: self._when(envs[x], first[x]))
        return self._account(row, envs)

    def _as_step(self, env: int, result: Any) -> tuple[Any, ...]:
        try:
            if type(result) is not Began:
                return after_step(result)
            observation, info = after_reset(result.shown)
        except codec.BadValue as error:
            raise breach(self.settings, self._when(env, type(result) is Began), error) from None
        self._crashed(env)
        self._tasks[env] = result.task
        return observation, 0.0, False, False, info
