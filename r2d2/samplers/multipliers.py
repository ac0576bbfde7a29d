"""Steers each constraint's multiplier so that episodes cost their limit (Stooke et al. 2020)."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from r2d2.config.constraints import Limits
from r2d2.envs.streams import Outcome

# Errors are shares of the limit, time is in episodes for each environment, and changes are in
# proportion to the multiplier. So the gains have no units.
_PROPORTIONAL, _INTEGRAL, _DERIVATIVE = 0.5, 0.15, 0.5
_SMALL, _LARGEST = 0.2, 100.0  # Multipliers, in a typical reward for a typical cost.
_MARGIN = 0.1  # In deviations of an episode's cost: the standard error of a mean of 100.
_LEAST_EPISODES = 16  # That a recent mean is of.


class Multipliers:
    def __init__(self, limits: Limits, envs: int, steered: dict[str, float]) -> None:
        """It writes them into `steered`."""
        self._names, self._envs, self._steered = list(limits), envs, steered
        # That of the batch. An update then takes as many more episodes to answer a change.
        self.growth: Callable[[], float] = lambda: 1.0
        self._limits = np.array([own["limit"] for own in limits.values()])
        names = "recent", "earlier", "variance", "integral"
        self._state = {name: np.zeros(len(limits)) for name in names} | {"episodes": np.zeros(1)}

    def learn(self, outcomes: Sequence[Outcome], version: int) -> None:
        if not (outcomes := [x for x in outcomes if x.signals]):  # A game may have had no seat.
            return
        costs = np.array([[own.signals[name] for name in self._names] for own in outcomes])
        state, count = dict(self._state), len(costs)
        envs = self._envs * self.growth()
        memory = min(max(envs / 2, _LEAST_EPISODES), state["episodes"][0])
        fast, slow = count / (count + memory), count / (count + 4 * memory)
        state["episodes"] = state["episodes"] + count
        state["recent"] = (1 - fast) * state["recent"] + fast * costs.mean(0)
        state["earlier"] = (1 - slow) * state["earlier"] + slow * costs.mean(0)
        squares = np.square(costs - state["recent"]).mean(0)
        state["variance"] = (1 - slow) * state["variance"] + slow * squares
        rounds, integral = min(count / envs, 1.0), state["integral"]
        change = _INTEGRAL * rounds * self._error(state, "recent") * (integral + _SMALL)
        state["integral"] = np.clip(integral + change, 0, _LARGEST)
        self.restore(state)

    def draws(self, clock: int) -> dict[str, Any]:
        return {}

    def metrics(self, clock: int) -> dict[str, float]:
        return dict(self._steered)

    def save(self) -> Any:
        return self._state

    def restore(self, saved: Any) -> None:
        self._state, error = saved, self._error(saved, "recent")
        rise = np.maximum(error - self._error(saved, "earlier"), 0)
        quick = (_PROPORTIONAL * error + _DERIVATIVE * rise) * (saved["integral"] + _SMALL)
        for name, value in zip(self._names, np.maximum(saved["integral"] + quick, 0), strict=True):
            self._steered[f"constraints/{name}/multiplier"] = float(value)

    def _error(self, state: dict[str, np.ndarray], mean: str) -> np.ndarray:
        """It aims under the limit, or chance would put half of all evaluations over it."""
        deviation = np.sqrt(state["variance"])
        excess = state[mean] - (self._limits - _MARGIN * deviation)
        return np.clip(excess / (np.abs(self._limits) + deviation + 1e-30), -1, 1)
