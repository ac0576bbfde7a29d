"""Environments in their own processes. A row is of those that are ready, so none has to wait."""

import time
from collections.abc import Sequence
from multiprocessing.connection import wait
from typing import Any

import numpy as np

from r2d2.config.settings import EnvSettings
from r2d2.data.segment import concatenate
from r2d2.data.spec import Arrays
from r2d2.envs.batch import Directions, EnvBatch
from r2d2.envs.failures import Failure
from r2d2.envs.process import EnvProcess, Reset

_POLL_SECONDS = 0.05
_CLOSE_SECONDS = 1.5


class ProcessBatch(EnvBatch):
    def __init__(
        self,
        settings: EnvSettings,
        indices: Sequence[int],
        seed: int,
        together: bool,
        trial: bool = False,
    ) -> None:
        super().__init__(settings, len(indices))
        self._together = together
        self._failures: list[Failure] = []
        self._processes: list[EnvProcess] = []
        try:
            for index in indices:
                self._processes.append(EnvProcess(settings, index, self._failures))
            self._processes[0].reset(Reset(seed, trial=trial))
            while 0 not in (replies := self._replies()):
                pass
        except BaseException:
            self.close()
            raise
        self.spec = replies[0][3]

    def direct(self, directions: Directions) -> None:
        for process in self._processes:
            process.directions = directions

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._outcomes = []
        for process, seed in zip(self._processes, seeds, strict=True):
            process.reset(Reset(int(seed), self.spec.mask == "info"))
        return self._next_row()

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        for place, env in enumerate(range(self.count) if self.which is None else self.which):
            self._processes[env].step([column[place : place + 1] for column in actions])
        return self._next_row()

    def failures(self) -> list[Failure]:
        found, self._failures[:] = list(self._failures), []
        return found

    def close(self) -> None:
        for process in self._processes:
            process.ask_to_close()
        deadline = time.monotonic() + _CLOSE_SECONDS
        for process in self._processes:
            process.close(deadline)

    def _next_row(self) -> Arrays:
        replies = self._replies()
        while self._together and len(replies) < self.count:
            replies = dict(sorted((replies | self._replies()).items()))
        self.which = None if self._together else np.array(list(replies))
        rows, rewards, outcomes, _ = zip(*replies.values(), strict=True)
        self.rewards = np.concatenate(rewards)
        for env, ended in zip(replies, outcomes, strict=True):
            self._outcomes += [outcome._replace(env=env) for outcome in ended]
        return concatenate(rows)

    def _replies(self) -> dict[int, Any]:
        """Waits for at least one."""
        while True:
            ready = wait([own.line for own in self._processes if own.doing], _POLL_SECONDS)
            polled = (process.poll(process.line in ready) for process in self._processes)
            if replies := {env: reply for env, reply in enumerate(polled) if reply}:
                return replies
