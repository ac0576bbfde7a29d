"""One environment that plays several tasks, an episode at a time."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.tasks import weights_of
from r2d2.data.spaces import describe
from r2d2.envs.atari import OneAtari
from r2d2.envs.game import Game
from r2d2.envs.game_spec import describe_players
from r2d2.envs.make import is_atari, make_env
from r2d2.envs.watchdog import pulse
from r2d2.system import seeds
from r2d2.system.errors import InputError

_GOLDEN = (5**0.5 - 1) / 2  # Its multiples lie evenly between 0 and 1.
_EPISODES_IN_A_ROUND = 8  # At least, of the longest so far.


class Turns:
    """Gives each episode to the task that is owed the most steps, so short ones get their share.

    Steps are owed in rounds, of which each task has one stretch. Every environment is at another
    point of the round. If all changed task together, a batch would hold one task alone.
    """

    def __init__(self, index: int) -> None:
        self._offset, self._round, self._steps = (index + 0.5) * _GOLDEN % 1, 1, 0
        self._owed: Any = 0.0

    def after(self, task: int, steps: int, weights: Sequence[float]) -> int:
        shares = np.array(weights) / sum(weights)
        while self._round < _EPISODES_IN_A_ROUND * steps:
            self._round *= 2  # So that environments agree on it.
        self._owed += self._due(shares, steps)
        self._owed[task] -= steps
        self._steps += steps
        ahead = self._due(shares, 0.001)  # Where nothing is owed, the stretch that it is in.
        return int(np.where(shares > 0, self._owed + ahead, -np.inf).argmax())

    def _due(self, shares: np.ndarray, steps: float) -> np.ndarray:
        """Each task's part of the next steps."""
        ends = self._offset + np.array([[self._steps], [self._steps + steps]]) / self._round
        before, after = ends // 1 * shares + np.clip(ends % 1 - shares.cumsum() + shares, 0, shares)
        return (after - before) * self._round


class TaskMix:
    """A task's instance is built when it is first played, and kept."""

    def __init__(self, settings: EnvSettings, index: int, **extra: Any) -> None:
        self._names, self._tasks = list(settings.tasks), settings.of_each_task()
        self._index, self._extra = index, extra
        self._envs: dict[int, gym.Env] = {}
        self._outline: tuple[str, str] | None = None
        self.shares, self.task = weights_of(settings.tasks), 0
        self._turns, self._steps, self._seeds = Turns(index), 0, dict[int, int]()
        for task in range(len(self._tasks)) if index == 0 else [0]:  # One checks them all.
            self._build(task)
        self.current = self._envs[0]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__dict__.get("current"), name)

    def reset(self, *, seed: int | None = None, **options: Any) -> Any:
        if seed is not None:
            self._turns, self._steps = Turns(self._index), 0
            self._seeds = {x: seeds.derive(seed, "task", x) for x in range(len(self._tasks))}
        self.task = self._turns.after(self.task, self._steps, self.shares)
        self._steps, self.current = 0, self._envs.get(self.task) or self._build(self.task)
        return self.current.reset(seed=self._seeds.pop(self.task, None), **options)

    def step(self, action: Any) -> Any:
        self._steps += 1
        return self.current.step(action)

    def close(self) -> None:
        for env in self._envs.values():
            env.close()

    def _build(self, task: int) -> gym.Env:
        settings, name = self._tasks[task], self._names[task]
        with pulse.during("start"):
            atari = is_atari(settings)
            env = OneAtari(settings) if atari else make_env(settings, self._index, **self._extra)
        self._envs[task], outline = env, _outline(env, settings)
        self._outline = self._outline or (name, outline)
        if outline != self._outline[1]:
            raise InputError(
                f"The tasks {self._outline[0]} and {name} need the same spaces, but have "
                f"{self._outline[1]}; and {outline}. Make them alike with env.wrappers or "
                "env.observation_keys, or train them apart."
            )
        return env


def _outline(env: gym.Env, settings: EnvSettings) -> str:
    if not isinstance(env, Game):
        return describe(env.observation_space, env.action_space, settings).outline()
    specs = describe_players(env, settings)
    return "; ".join(f"{x}: {spec.outline()}" for x, spec in zip(env.players, specs, strict=True))
