"""One simulator that plays several tasks, an episode at a time."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from r2d2 import seeds
from r2d2.config.environment import EnvSettings
from r2d2.config.tasks import weights_of
from r2d2.envs.hosts.watchdog import pulse
from r2d2.envs.plain import Adapter, Began, Begin, Survey
from r2d2.errors import InputError

_GOLDEN = (5**0.5 - 1) / 2  # Its multiples lie evenly between 0 and 1.
_EPISODES_IN_A_ROUND = 8  # At least, of the longest so far.


class Turns:
    """Gives each episode to the task that is owed the most steps, so short ones get their share.

    Steps are owed in rounds, of which each task has one stretch. Every environment is at another
    point of the round. If all changed task together, a batch would hold one task alone.
    """

    def __init__(self, index: int) -> None:
        self._offset = (index + 0.5) * _GOLDEN % 1
        self._round = 1
        self._steps = 0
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

    def __init__(
        self, settings: EnvSettings, index: int, make: Callable[[EnvSettings], Adapter]
    ) -> None:
        self._names = list(settings.tasks)
        self._tasks = settings.of_each_task()
        self._index = index
        self._make = make
        self._instances: dict[int, Adapter] = {}
        self._outline: tuple[str, str] | None = None
        self._goals = False
        self._shares = weights_of(settings.tasks)
        self._task = 0
        self._turns = Turns(index)
        self._steps = 0
        self._seeds = dict[int, int]()
        built_now = len(self._tasks) if index == 0 else 1  # One checks them all.
        for task in range(built_now):
            self.of_task(task)
        self._current = self._instances[0]
        self.core = self._current.core

    def begin(self, request: Begin) -> Began:
        if request.seed is not None:
            self._turns = Turns(self._index)
            self._steps = 0
            self._seeds = {
                x: seeds.derive(request.seed, "task", x) for x in range(len(self._tasks))
            }
        self._shares = list(request.setup.shares or self._shares)
        self._task = self._turns.after(self._task, self._steps, self._shares)
        self._current = self.of_task(self._task)
        self._steps = 0
        own = request._replace(seed=self._seeds.pop(self._task, None))
        return self._current.begin(own)._replace(task=self._task)

    def step(self, action: Any) -> Any:
        self._steps += 1
        return self._current.step(action)

    def survey(self, settings: EnvSettings, first: Callable[[], Any]) -> Survey:
        """It has goals if any task has. One that lacks them is refused by relabelling."""
        survey = self._instances[0].survey(settings, first)
        specs = {k: replace(x, goals=x.goals or self._goals) for k, x in survey.specs.items()}
        return survey._replace(specs=specs) if settings.strict else survey

    def method(self, name: str) -> Any:
        return self._current.method(name)

    def render(self) -> Any:
        return self._current.render()

    def close(self) -> None:
        for instance in self._instances.values():
            instance.close()

    def of_task(self, task: int) -> Adapter:
        if task not in self._instances:
            with pulse.during("start"):
                self._instances[task] = self._make(self._tasks[task])
            self._check_spaces(task)
        return self._instances[task]

    def _check_spaces(self, task: int) -> None:
        survey = self._instances[task].survey(self._tasks[task], lambda: (None, {}))
        name = self._names[task]
        outline = "; ".join(x.outline() for x in survey.specs.values())
        outline += f", players {', '.join(survey.players)}" if survey.players else ""
        self._outline = self._outline or (name, outline)
        self._goals |= any(spec.goals for spec in survey.specs.values())
        if outline != self._outline[1]:
            raise InputError(
                f"The tasks {self._outline[0]} and {name} need the same spaces, but have "
                f"{self._outline[1]}; and {outline}. Make them alike with env.wrappers or "
                "env.observation_keys, or train them apart."
            )
