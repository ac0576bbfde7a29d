"""Adds to each outcome the sums of its signals and, in training, the context that it had."""

import time
from collections.abc import Sequence

import numpy as np

from r2d2.data.random_actions import RandomActions
from r2d2.data.spec import Arrays
from r2d2.envs.info import numbers_in
from r2d2.envs.streams import Outcome, Streams
from r2d2.policy.stepper import Steppers
from r2d2.system.errors import InputError, nearest

# A cost that `info` has only now and then is looked for so long.
_SEARCH_EPISODES, _SEARCH_SECONDS = 100, 20.0


class Annotations:
    def __init__(self, envs: Streams, steppers: Steppers | None = None) -> None:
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
        context = self._steppers[self._envs.policy_of(streams[0])].context if self._steppers else {}
        return outcome._replace(
            context={name: values[streams[0]].tolist() for name, values in context.items()},
            signals={name: float(sums[streams].mean()) for name, sums in self._sums.items()},
        )


def find_costs(envs: Streams, names: Sequence[str], seeds: Sequence[int]) -> None:
    """Acts at random until `info` has had each of these numbers."""
    if not names:
        return
    policies = {name: RandomActions(spec, seeds[0]) for name, spec in envs.specs.items()}
    row, seen, episodes = envs.reset(seeds), set[str](), 0
    deadline = time.monotonic() + _SEARCH_SECONDS
    while missing := [name for name in names if name not in seen]:
        if episodes >= _SEARCH_EPISODES or time.monotonic() > deadline:
            raise InputError(
                f"constraints: `info` had no number {missing[0]!r} in {episodes} random "
                f"episodes. It has {', '.join(sorted(seen)) or 'none'}. "
                f"{nearest(missing[0], seen)} For a rare cost, give 0 on the other steps."
            )
        row = envs.step(policies[envs.policy].step(row)[0])
        seen.update(*(numbers_in(envs.given(place)[1]) for place in range(len(row["first"]))))
        episodes += len(envs.outcomes())
