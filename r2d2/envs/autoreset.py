"""Finds from random play when a batch that declares no autoreset mode begins its episodes."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from r2d2 import seeds
from r2d2.data.spec import Arrays
from r2d2.envs.batch_streams import BatchStreams
from r2d2.envs.plain import BEFORE, Began
from r2d2.envs.trial import random_rows

_STEPS, _RESETS = 100, 4  # No clock ends it, as the mode must not depend on a machine's speed.


class _AsGiven(BatchStreams):
    """Each row is one answer of the batch, as it came."""

    def _shown_after(self, answer: Any) -> Arrays:
        first = np.full(self.count, type(answer) is Began)
        steps = self._steps_in(answer, first)
        self._latest = steps
        self._places = self._all
        self.keys = steps.infos.names()
        row = self.contract.rows(self.spec, steps, lambda x: self._when(x, first[x]))
        self._steps = (self._steps + 1) * ~(first | row["last"])
        return row


def mode_of(batch: BatchStreams, seed: int) -> AutoresetMode | None:
    """None leaves it to its convention, and to the contract if that turns out to be wrong."""
    envs = _AsGiven(batch.settings, batch.host, batch.survey)
    rows = list[Arrays]()
    for row in itertools.islice(random_rows(envs, [seed]), _STEPS):
        if "final_obs" in envs.keys:
            return AutoresetMode.SAME_STEP
        rows.append(row)
    usual = AutoresetMode.SAME_STEP if BEFORE in envs.keys else None
    ended = np.concatenate([row["last"] for row in rows[:-1]])
    if not ended.any():
        return usual
    resets = [envs.reset([seeds.derive(seed, "mode", x)]) for x in range(_RESETS)]
    firsts = _observations(envs, [rows[0], *resets])
    at_ends = _could_be_first(_observations(envs, rows[:-1])[ended], firsts)
    after_ends = _could_be_first(_observations(envs, rows[1:])[ended], firsts)
    is_real = np.concatenate([(row["reward"] != 0) | row["last"] for row in rows[1:]])[ended]
    if after_ends.all() and not at_ends.any():
        return AutoresetMode.NEXT_STEP
    if at_ends.all() and not after_ends.any():
        return AutoresetMode.SAME_STEP
    goes_on = is_real.any() and "rewards" not in batch.survey.alters
    return AutoresetMode.SAME_STEP if goes_on and at_ends.any() else usual


def _observations(envs: BatchStreams, rows: Sequence[Arrays]) -> np.ndarray:
    """A vector for each stream of each row."""
    names = [leaf.name("observation") for leaf in envs.spec.observations]
    return np.vstack([np.hstack([row[x].reshape(envs.count, -1) for x in names]) for row in rows])


def _could_be_first(observations: np.ndarray, firsts: np.ndarray) -> np.ndarray:
    """They must have what all first ones share. If one of those stands alone, so may any other."""
    as_usual = (firsts == np.sort(firsts, 0)[len(firsts) // 2]).sum(0)
    if (as_usual == len(firsts) - 1).any():
        return np.ones(len(observations), bool)
    return (observations == firsts[0])[:, as_usual == len(firsts)].all(1)
