"""Makes copies of an episode whose goal is one that it reached (Andrychowicz et al. 2017)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from r2d2.data.conventions import success
from r2d2.data.spec import Arrays
from r2d2.envs.goals import ACHIEVED, DESIRED, Judged, goals_in, judge, leaves_of
from r2d2.envs.info import numbers_in
from r2d2.envs.streams import Streams
from r2d2.system.messages import say


class Relabeller:
    """A copy runs from the episode's start to the step whose achieved goal it takes.

    Without `compute_terminated`, reaching a goal ends an episode until a real one shows otherwise.
    """

    def __init__(self, envs: Streams, share: float, seed: int) -> None:
        """`share` is of relabelled steps to real ones."""
        self._envs, self.share, self._random = envs, share, np.random.default_rng(seed)
        self._owed, self._goal_ends = 0.0, True

    def copies(self, rows: Arrays, infos: Sequence[Any]) -> list[Arrays]:
        """`infos` has one for each step."""
        spec, lengths = self._envs.spec, list[int]()
        self._owed += self.share * len(infos)
        while self._owed > 0:
            lengths.append(int(self._random.integers(len(infos))) + 1)
            self._owed -= lengths[-1]
        achieved = goals_in(rows, spec, ACHIEVED)
        wishes = [goals_in(rows, spec, DESIRED)[:-1], *([achieved[n]] * n for n in lengths)]
        real, *judged = self._envs.host.call(partial(judge, achieved[1:], infos, wishes))
        if not np.allclose(real.rewards, rows["reward"][1:], 1e-3, 1e-4):
            say(
                "Goals are not relabelled, as `compute_reward` does not give what `step` pays. "
                "Make them agree, wrappers and action repeat included, or set goals.relabel=0."
            )
            self.share = 0
            return []
        won = np.array(real.at_goal) | [success(numbers_in(x)) == 1 for x in infos]
        self._goal_ends &= not (won & ~rows["terminal"][1:]).any()
        failed = rows["terminal"][1:] & ~(won & self._goal_ends)  # Whatever the goal was.
        return [self._copy(rows, own, failed) for own in judged]

    def _copy(self, rows: Arrays, judged: Judged, failed: np.ndarray) -> Arrays:
        spec, reached = self._envs.spec, len(judged.rewards)
        ends = np.array(judged.terminal or np.array(judged.at_goal) & self._goal_ends)
        ends |= failed[:reached] & (judged.terminal is None)
        steps = int(ends.argmax()) + 1 if ends.any() else reached
        copy = {name: values[: steps + 1].copy() for name, values in rows.items()}
        for goal, own in zip(leaves_of(spec, DESIRED), leaves_of(spec, ACHIEVED), strict=True):
            copy[goal.name("observation")][:] = rows[own.name("observation")][reached]
        copy["reward"][1:] = judged.rewards[:steps]
        copy["last"][-1], copy["terminal"][-1] = True, ends.any()
        return copy | {"context.hindsight": np.ones(steps + 1, np.float32)}
