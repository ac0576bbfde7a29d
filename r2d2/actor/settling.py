"""Holds back the outcomes of simulators that have all begun at once, in the middle of a run.

Their shortest episodes end first. Told as they come, those would make the return seem to jump.
"""

from r2d2.envs.streams import Outcome

_ENOUGH = 0.9  # Of the simulators. A few may play on for much longer.


class Settling:
    def __init__(self) -> None:
        self._needed = 0.0  # The simulators that must have ended an episode.
        self._steps_left = 0
        self._held: list[Outcome] = []

    def begin(self, simulators: int, longest: int) -> None:
        """It waits for `longest` steps at most."""
        self._needed = _ENOUGH * simulators
        self._steps_left = longest

    def passed(self, outcomes: list[Outcome], steps: int) -> list[Outcome]:
        """Those to tell now. Each simulator has taken `steps` more."""
        self._held += outcomes
        self._steps_left -= steps
        if self._steps_left >= 0 and len({own.env for own in self._held}) < self._needed:
            return []
        self._needed = 0
        outcomes = self._held
        self._held = []
        return outcomes
