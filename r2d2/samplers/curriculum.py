"""The tasks' shares of the steps, and the values of the controls."""

import copy
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.config.tasks import controls_at, weights_of
from r2d2.envs.plain import EpisodeSetup
from r2d2.envs.streams import Outcome
from r2d2.envs.values import numbers_in

_STALLED_WINDOWS = 10  # Without a new best, after which a task with no score to reach is passed.
_FAST, _SLOW = 50, 200  # Episodes that the two means of a task's returns remember.
_EVEN_SHARE = 0.2  # Of the steps, whatever the progress. Or a task could never show any.


class Curriculum:
    """Each task has the share of its weight."""

    def __init__(self, settings: EnvSettings, window: int, say: Callable[[str], None]) -> None:
        self._settings, self._window, self._say = settings, window, say
        self._names, self._weights = list(settings.tasks), np.array(weights_of(settings.tasks))
        self._state = self._first_state()

    def shares(self) -> np.ndarray:
        return _in_shares(self._weights)

    def learn(self, outcomes: Sequence[Outcome], version: int) -> None:
        for outcome in outcomes if self._state else []:
            self._take(self._names.index(outcome.task), outcome.total)

    def draws(self, clock: int) -> dict[str, Any]:
        options = controls_at(self._settings.controls, clock)
        return {"setup": EpisodeSetup(self.shares().tolist(), options)}

    def metrics(self, clock: int) -> dict[str, float]:
        found = numbers_in(controls_at(self._settings.controls, clock))
        shares = zip(self._names, self.shares().tolist(), strict=True)
        return {f"controls/{name}": value for name, value in found.items()} | {
            f"curriculum/share/{name}": share for name, share in shares
        }

    def save(self) -> Any:
        return {"kind": self._settings.curriculum, "state": copy.deepcopy(self._state)}

    def restore(self, saved: Any) -> None:
        if saved["kind"] == self._settings.curriculum:
            self._state = saved["state"]

    def _first_state(self) -> dict[str, Any]:
        return {}

    def _take(self, task: int, total: float) -> None:
        raise NotImplementedError


class Ladder(Curriculum):
    """The tasks in their order. Those that are passed keep a share, so they are not forgotten."""

    def shares(self) -> np.ndarray:
        rung, keep = self._rung, self._settings.ladder_keep
        shares = keep * _in_shares(self._weights * (np.arange(len(self._names)) < rung))
        shares[rung] = 1 - shares.sum()
        return shares

    def metrics(self, clock: int) -> dict[str, float]:
        return super().metrics(clock) | {"curriculum/rung": self._rung}

    @property
    def _rung(self) -> int:
        trained = self._weights.nonzero()[0]
        return int(next((task for task in trained if task >= self._state["rung"]), trained[-1]))

    def _first_state(self) -> dict[str, Any]:
        return {"rung": 0, "returns": [], "best": None, "stalled": 0}

    def _take(self, task: int, total: float) -> None:
        state, name = self._state, self._names[task]
        if task != self._rung or not self._weights[task + 1 :].any():
            return
        state["returns"].append(total)
        if len(state["returns"]) < self._window:
            return
        score, state["returns"] = float(np.mean(state["returns"])), []
        better = state["best"] is None or score > state["best"]
        state |= {"best": score, "stalled": 0} if better else {"stalled": state["stalled"] + 1}
        goal = self._settings.tasks[name].get("score", self._settings.ladder_score)
        if state["stalled"] >= _STALLED_WINDOWS if goal is None else score >= goal:
            self._state = self._first_state() | {"rung": task + 1}
            self._say(f"{name} is passed at {score:.4g}. Next is {self._names[self._rung]}.")


class ByProgress(Curriculum):
    """Favours the tasks whose return is moving, up or down, measured against its own spread."""

    def shares(self) -> np.ndarray:
        _, fast, slow, variance = self._state["returns"].T
        moving = np.abs(fast - slow) / np.maximum(np.sqrt(variance), 1e-6 * np.abs(slow) + 1e-30)
        even = super().shares()
        favoured = _in_shares(even * moving) if (even * moving).any() else even
        return _EVEN_SHARE * even + (1 - _EVEN_SHARE) * favoured

    def _first_state(self) -> dict[str, Any]:
        return {"returns": np.zeros((len(self._names), 4))}

    def _take(self, task: int, total: float) -> None:
        count, fast, slow, variance = self._state["returns"][task]
        quickly, slowly = (1 / min(count + 1, memory) for memory in (_FAST, _SLOW))
        variance = (1 - slowly) * (variance + slowly * math.pow(total - slow, 2))
        means = fast + quickly * (total - fast), slow + slowly * (total - slow)
        self._state["returns"][task] = count + 1, *means, variance


KINDS = {"none": Curriculum, "ladder": Ladder, "progress": ByProgress}


def _in_shares(weights: np.ndarray) -> np.ndarray:
    return weights / (weights.sum() or 1.0)
