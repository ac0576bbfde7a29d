"""Ranks settings by their scores over seeds, as Agarwal et al. 2021 recommend."""

from collections.abc import Sequence

import numpy as np

_RESAMPLES = 2000


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Over the last axis, without the lowest and the highest quarter."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


def estimate(scores: Sequence[float]) -> tuple[float, float, float]:
    """The interquartile mean, and the ends of its 95% bootstrap interval."""
    resampled = np.random.default_rng(0).choice(scores, (_RESAMPLES, len(scores)))
    low, high = np.percentile(interquartile_mean(resampled), [2.5, 97.5])
    return float(interquartile_mean(np.array(scores))), float(low), float(high)
