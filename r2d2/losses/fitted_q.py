"""Fitted Q evaluation (Le et al. 2019), by ridge regression on bumps around points of the data.

Each iteration is then one product with a matrix, and none of its error comes from an optimizer.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

Function = Callable[[np.ndarray], np.ndarray]
_BUMPS, _CHUNK = 512, 8192
_RIDGES = 1e-6 * 10.0 ** np.arange(7)


class Steps(NamedTuple):
    """Logged transitions. A point describes a state with an action."""

    now: np.ndarray  # float32[steps, size], with the logged action.
    later: np.ndarray  # float32[draws, steps, size]: the next state, with the policy's actions.
    reward: np.ndarray
    continues: np.ndarray


def regression(points: np.ndarray, targets: np.ndarray, random: np.random.Generator) -> Function:
    """It is linear in the points, plus bumps."""
    bumps = _bumps(points, random)

    def features(x: np.ndarray) -> np.ndarray:
        return np.hstack([bumps(x), x], dtype=float)

    gram, cross = np.zeros(()), np.zeros(())
    for rows in _chunks(points):
        x = features(points[rows])
        gram, cross = gram + x.T @ x, cross + x.T @ targets[rows]
    weights = np.linalg.solve(_ridged(gram, _RIDGES[0]), cross)
    return lambda x: np.concatenate([features(x[rows]) @ weights for rows in _chunks(x)])


def fitted_value(
    steps: Steps, starts: np.ndarray, discount: float, horizon: int, random: np.random.Generator
) -> float:
    """The mean Q of the points `starts`, after `horizon` iterations from 0.

    Away from the logged policy the iteration can diverge. It takes the least ridge at which Q
    stays within what the rewards allow.
    """
    features, gram, onward = _bumps(steps.now, random), np.zeros(()), np.zeros(())
    for rows in _chunks(steps.now):
        now = features(steps.now[rows]).astype(float)
        later = np.mean([features(own[rows]) for own in steps.later], 0)
        backed_up = np.c_[steps.reward[rows], discount * steps.continues[rows, None] * later]
        gram, onward = gram + now.T @ now, onward + now.T @ backed_up
    reach = (discount ** np.arange(horizon)).sum()
    least, most = min(steps.reward.min(), 0) * reach, max(steps.reward.max(), 0) * reach
    sample = features(steps.now[:: 1 + len(steps.now) // 1000])
    for ridge in _RIDGES:
        solved, weights = np.linalg.solve(_ridged(gram, ridge), onward), np.zeros(len(gram))
        with np.errstate(all="ignore"):
            for _ in range(horizon):
                weights = solved @ np.r_[1, weights]
            within = np.abs(sample @ weights - (least + most) / 2) <= 0.6 * (most - least)
        if within.mean() > 0.98:
            break
    return float(np.clip(np.nan_to_num(features(starts).mean(0) @ weights), least, most))


def _bumps(points: np.ndarray, random: np.random.Generator) -> Function:
    """They are narrowest where the data is densest. The first feature is the constant."""
    centres = np.unique(points[random.integers(len(points), size=_BUMPS)], axis=0)

    def squared_distances(x: np.ndarray) -> np.ndarray:
        lengths = np.square(x).sum(1, keepdims=True) + np.square(centres).sum(1)
        return np.maximum(lengths - 2 * x @ centres.T, 0)

    widths = 5 * np.sort(squared_distances(centres))[:, min(8, len(centres) - 1)] + 1e-6
    return lambda x: np.c_[np.ones(len(x), x.dtype), widths / (widths + squared_distances(x))]


def _ridged(gram: np.ndarray, ridge: float) -> np.ndarray:
    """The constant goes free."""
    return gram + np.diag(ridge * gram[0, 0] * (np.arange(len(gram)) > 0))


def _chunks(x: np.ndarray) -> Iterator[slice]:
    return (slice(start, start + _CHUNK) for start in range(0, len(x), _CHUNK))
