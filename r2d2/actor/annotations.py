"""Adds to each outcome the context that its episode had, and the sums of its signals."""

import numpy as np

from r2d2.data.spec import Arrays
from r2d2.envs.streams import Outcome, Streams
from r2d2.policy.stepper import Steppers


class Annotations:
    def __init__(self, envs: Streams, steppers: Steppers) -> None:
        self._envs, self._steppers = envs, steppers
        self._sums = {name: np.zeros(envs.count) for name in envs.signals}

    def outcomes(self, row: Arrays) -> list[Outcome]:
        """It must see every row, before the row is acted on."""
        envs = self._envs
        for name, sums in self._sums.items():
            at = ... if envs.which is None else envs.which
            sums[at] = sums[at] * ~row["first"] + row[f"signals.{name}"]
        return list(map(self._annotated, envs.outcomes()))

    def _annotated(self, outcome: Outcome) -> Outcome:
        """In a game, the context is that of our first player, and sums are means over ours."""
        if not (streams := list(outcome.streams)):
            return outcome
        context = self._steppers[self._envs.policy_of(streams[0])].context
        return outcome._replace(
            context={name: values[streams[0]].tolist() for name, values in context.items()},
            signals={name: float(sums[streams].mean()) for name, sums in self._sums.items()},
        )
