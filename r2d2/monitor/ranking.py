"""Estimates from a few scores, as Agarwal et al. 2021 recommend."""

from collections.abc import Callable, Sequence

import numpy as np

_RESAMPLES = 2000
_AT_ONCE = 2**22  # Numbers that are resampled together.


def mean(scores: np.ndarray) -> np.ndarray:
    return scores.mean(-1)


def interquartile_mean(scores: np.ndarray) -> np.ndarray:
    """Over the last axis, without the lowest and the highest quarter."""
    count = scores.shape[-1]
    return np.sort(scores)[..., count // 4 : count - count // 4].mean(-1)


def chance_of_beating(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    """That one of the scores is above one of the others, a tie counting half."""
    return (1 + np.sign(scores[..., :, None] - others[..., None, :]).mean((-2, -1))) / 2


def interval(statistic: Callable[..., np.ndarray], *samples: Sequence[float]) -> list[float]:
    """The ends of its 95% percentile bootstrap interval. Each sample is resampled by itself."""
    random, values = np.random.default_rng(0), list[float]()
    step = max(1, _AT_ONCE // int(np.prod([len(sample) for sample in samples])))
    while (count := min(step, _RESAMPLES - len(values))) > 0:
        values.extend(statistic(*(random.choice(x, (count, len(x))) for x in samples)))
    return np.percentile(values, [2.5, 97.5]).tolist()


def rate_interval(rate: float, count: int) -> list[float]:
    """Wilson's 95% interval. A bootstrap's would have no width at a rate of 0 or 1."""
    spread = 1.959964**2 / count
    half = np.sqrt(spread * (rate * (1 - rate) + spread / 4))
    return [float(np.clip((rate + spread / 2 + x) / (1 + spread), 0, 1)) for x in (-half, half)]


def estimate(scores: Sequence[float]) -> tuple[float, float, float]:
    """The interquartile mean, and the ends of its interval."""
    low, high = interval(interquartile_mean, scores)
    return float(interquartile_mean(np.array(scores))), low, high
