"""Environments in their own processes. A row is of those that are ready, so none has to wait."""

import select
import time
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data.segment import concatenate
from r2d2.data.spec import Arrays
from r2d2.envs.batch import Directions, EnvBatch
from r2d2.envs.failures import Failure
from r2d2.envs.plain_step import Wire
from r2d2.envs.process import EnvProcess, Reset

_POLL_SECONDS = 0.05
_CLOSE_SECONDS = 1.5
# Of the mean time between an environment's rows. Waiting so long makes rows of several, and a row
# costs about as much whatever its size.
_GATHER_SHARE = 0.08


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
        self._together, self._tend_at = together, 0.0
        self._turn_seconds, self._row_at = 0.0, time.monotonic()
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
        self._wire = Wire(self.spec)

    def direct(self, directions: Directions) -> None:
        for process in self._processes:
            process.directions = directions

    def reset(self, seeds: Sequence[int]) -> Arrays:
        self._outcomes = []
        for process, seed in zip(self._processes, seeds, strict=True):
            process.reset(Reset(int(seed), self.spec.mask == "info"))
        return self._next_row()

    def step(self, actions: Sequence[np.ndarray]) -> Arrays:
        envs = range(self.count) if self.which is None else self.which.tolist()
        for env, action in zip(envs, self._wire.actions(actions), strict=True):
            self._processes[env].step(action)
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
            replies |= self._replies()
        began, self._row_at = self._row_at, time.monotonic()
        turn = min(self._row_at - began, _POLL_SECONDS) * self.count
        self._turn_seconds += (turn - len(replies) * self._turn_seconds) / (8 * self.count)
        plain = {env: reply for env, reply in replies.items() if type(reply) is bytes}
        full = {env: reply for env, reply in replies.items() if env not in plain}
        parts = [self._wire.rows(list(plain.values()))] if plain else []
        for env, (row, rewards, ended, _) in full.items():
            parts.append((row, rewards))
            self._outcomes += [outcome._replace(env=env) for outcome in ended]
        row = concatenate([row for row, _ in parts])
        self.rewards, self.which = np.concatenate([x for _, x in parts]), np.array([*plain, *full])
        if self._together:
            order, self.which = np.argsort(self.which), None
            row, self.rewards = {name: x[order] for name, x in row.items()}, self.rewards[order]
            self._outcomes.sort(key=lambda outcome: outcome.env)
        return row

    def _replies(self) -> dict[int, Any]:
        """Waits for at least one."""
        while True:
            owing = {own.descriptor: env for env, own in enumerate(self._processes) if own.doing}
            poll = select.poll()
            for descriptor in owing:
                poll.register(descriptor, select.POLLIN)
            if not self._together and len(poll.poll(0)) < self.count // 4:
                time.sleep(min(_GATHER_SHARE * self._turn_seconds, _POLL_SECONDS))
            ready = {owing[descriptor] for descriptor, _ in poll.poll(1000 * _POLL_SECONDS)}
            envs: Iterable[int] = ready
            if (now := time.monotonic()) > self._tend_at:  # For those that are late or have failed.
                envs, self._tend_at = range(self.count), now + _POLL_SECONDS
            polled = {env: self._processes[env].poll(env in ready) for env in envs}
            if replies := {env: reply for env, reply in polled.items() if reply}:
                return replies
