"""Estimates from a few scores, as Agarwal et al. 2021 recommend."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import stats

_RESAMPLES = 2000
_AT_ONCE = 2**22  # Numbers that are resampled together.


def mean(scores: np.ndarray) -> np.ndarray:
    return scores.mean(-1)


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Over the last axis, without the lowest and the highest quarter."""
    return stats.trim_mean(scores, 0.25, -1)


def chance_of_beating(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """That one of the scores is above one of the others, a tie counting half."""
    return (1 + np.sign(scores[..., :, None] - others[..., None, :]).mean((-2, -1))) / 2


def interval(statistic: Callable[..., np.ndarray], *samples: Sequence[float]) -> list[float]:
    """The ends of its 95% percentile bootstrap interval. Each sample is resampled by itself."""
    found = stats.bootstrap(
        [np.resize(sample, max(2, len(sample))) for sample in samples],
        lambda *drawn, axis: statistic(*drawn),
        n_resamples=_RESAMPLES,
        batch=max(1, _AT_ONCE // int(np.prod([len(sample) for sample in samples]))),
        method="percentile",
        rng=0,
    )
    return list(map(float, found.confidence_interval))


def stratified_estimate(tasks: Sequence[Sequence[float]]) -> tuple[float, float, float]:
    """As `estimate`, over the runs of all tasks. Each task's are resampled by themselves."""
    random = np.random.default_rng(0)
    drawn = np.hstack([random.choice(own, (5 * _RESAMPLES, len(own))) for own in tasks])
    low, high = np.percentile(interquartile_mean(drawn), [2.5, 97.5])
    return float(interquartile_mean(np.concatenate(tasks))), float(low), float(high)


def rate_interval(rate: float, count: int) -> list[float]:
    """Wilson's 95% interval. A bootstrap's would have no width at a rate of 0 or 1."""
    return list(
        map(float, stats.binomtest(round(rate * count), count).proportion_ci(method="wilson"))
    )


def estimate(scores: Sequence[float]) -> tuple[float, float, float]:
    """The interquartile mean, and the ends of its interval."""
    low, high = interval(interquartile_mean, scores)
    return float(interquartile_mean(np.array(scores))), low, high
