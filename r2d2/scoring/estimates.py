"""Estimates a policy's value from logged episodes alone, and how far that can be trusted."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from r2d2.actor.logged import Logged
from r2d2.losses.fitted_q import Steps, fitted_value, regression

_FITS, _MOST_STEPS, _MOST_ITERATIONS = 5, 50_000, 5000
_ASIDE = 0.1  # The weight in a point of all but the next observation.
_MEMORY_FEATURES, _NEAR_FEATURES = 8, 12
_NEIGHBOURS, _PROBES = 100, 1000
MOST_UNSUPPORTED = 0.05


class Estimate(NamedTuple):
    value: float  # The discounted return from the logs' first observations.
    interval: list[float]
    logged_value: float  # That of the logs themselves.
    trusted: bool
    unsupported: float  # The share of logged steps where it acts as the logs never do near there.
    discount: float
    horizon: int | None
    episodes: int

    def describe(self) -> str:
        doubt = " It cannot be trusted, as the policy acts where they have nothing."
        return (
            f"the estimated value is {self.value:.4g} ({self.interval[0]:.4g} to "
            f"{self.interval[1]:.4g}), and the logs' own is {self.logged_value:.4g}."
        ) + doubt * (not self.trusted)


def estimate(
    logged: Logged, discount: float, give_up: Callable[[], bool] = bool
) -> Estimate | None:
    """The median of several fits, each to its own resample of the episodes.

    One more values the logged policy, whose value is known. Its miss widens the interval.
    """
    starts, ends, random = logged.first.nonzero()[0], logged.last.nonzero()[0], _random()
    episodes = [np.arange(start, end) for start, end in zip(starts, ends, strict=True)]
    lengths, cut = ends - starts, ~logged.terminal[ends]
    horizon = _horizon(lengths, cut)
    rewards = [logged.reward[rows + 1][:horizon] for rows in episodes]
    returns = [own @ discount ** np.arange(len(own)) for own in rewards]
    iterations = int(min(horizon or np.inf, 7 / (1 - discount + 1e-9), _MOST_ITERATIONS))
    seen = _standardized(logged.seen)
    taken, chosen = _points(logged, seen)

    def fit(policy: np.ndarray, drawn: Sequence[int]) -> float:
        rows = np.concatenate([episodes[index] for index in drawn])
        rows = random.permutation(rows)[:_MOST_STEPS]
        later = policy[:, rows + 1], logged.reward[rows + 1], ~logged.terminal[rows + 1]
        first = np.concatenate(policy[:, starts[list(drawn)]])
        return fitted_value(Steps(taken[rows], *later), first, discount, iterations, random)

    values = []
    for drawn in random.integers(len(starts), size=(_FITS, len(starts))):
        if give_up():
            return None
        values.append(fit(chosen, drawn.tolist()))
    value, known = float(np.median(values)), _logged_value(rewards, cut, discount)
    reach = scipy.stats.t.ppf(0.975, _FITS - 1) * np.std(values, ddof=1)
    reach += 0.02 * np.std(returns)  # For the ridge's bias, which all fits share.
    reach = float(reach + abs(fit(taken[None], range(len(starts))) - known))
    unsupported = unsupported_share(logged, seen)
    about = unsupported <= MOST_UNSUPPORTED, unsupported, discount, horizon, len(starts)
    return Estimate(value, [value - reach, value + reach], known, *about)


def _horizon(lengths: np.ndarray, cut: np.ndarray) -> int | None:
    """The most steps for which at least half of the episodes say what is paid.

    One that has terminated says so for ever. None is for logs that are followed to their end.
    """
    known_for = np.sort(np.where(cut, lengths, np.inf))[len(lengths) // 2]
    if known_for < np.inf:
        return int(known_for)
    return int(lengths.max()) if cut[lengths == lengths.max()].any() else None


def _logged_value(rewards: Sequence[np.ndarray], cut: np.ndarray, discount: float) -> float:
    """An episode that was cut early would have gone on as the others did (Kaplan and Meier)."""
    lengths = np.array([len(own) for own in rewards])
    steps = np.concatenate([np.arange(length) for length in lengths])
    going_on = np.bincount(steps)
    mean_reward = np.bincount(steps, np.concatenate(rewards)) / going_on
    terminating = np.bincount(lengths - 1, ~cut) / going_on
    surviving = np.cumprod(np.r_[1, 1 - terminating[:-1]])
    return float(np.sum(discount ** np.arange(len(going_on)) * surviving * mean_reward))


def _points(logged: Logged, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row with its logged action, and with each draw of the policy's.

    A point is mostly what the step is expected to bring. One action changes Q too little to be
    fitted, but it changes the next observation plainly, and Q's slope along that is well known.
    """
    state = np.hstack([seen, _principal(logged.memory, _MEMORY_FEATURES)], dtype=np.float32)
    rows = _random().permutation((~logged.last).nonzero()[0])[:_MOST_STEPS]
    paid = _standardized(logged.reward[rows + 1, None])
    brought = np.c_[seen[rows + 1], _ASIDE * paid, logged.terminal[rows + 1]]
    expected = regression(np.c_[state, logged.taken][rows], brought, _random())

    def points(actions: np.ndarray) -> np.ndarray:
        pairs = np.c_[state, actions]
        return np.hstack([expected(pairs), _ASIDE * pairs], dtype=np.float32)

    # A last row has no action, but after a time limit the logged policy would go on.
    taken = logged.taken[np.arange(len(state)) - logged.last]
    return points(taken), np.stack(list(map(points, logged.chosen.swapaxes(0, 1))))


def unsupported_share(logged: Logged, seen: np.ndarray) -> float:
    """An action is unsupported if its nearest among the neighbours' is unusually far.

    What is usual comes from the logged actions themselves. For discrete ones it is an exact match.
    """
    steps = (~logged.last).nonzero()[0]
    points = _principal(seen, _NEAR_FEATURES)[steps]
    probes, count = _random().integers(len(steps), size=_PROBES), min(_NEIGHBOURS, len(steps))
    near = scipy.spatial.KDTree(points).query(points[probes], list(range(1, count + 1)))[1]
    others, rows = logged.taken[steps[near]], steps[probes]

    def distances(actions: np.ndarray) -> np.ndarray:
        return np.linalg.norm(others - actions[:, None], axis=-1)

    own = np.where(near == probes[:, None], np.inf, distances(logged.taken[rows])).min(1)
    usual = np.quantile(own, 0.98, method="lower")
    return float(np.mean(distances(logged.chosen[rows, 0]).min(1) > 2 * usual + 0.05))


def _standardized(x: np.ndarray) -> np.ndarray:
    return np.clip((x - x.mean(0)) / (x.std(0) + 1e-6 * np.abs(x).max(0) + 1e-30), -10, 10)


def _principal(x: np.ndarray, count: int) -> np.ndarray:
    """Its leading components, with a total variance of 1."""
    x = x - x.mean(0)
    x = x @ np.linalg.eigh(x.T @ x)[1][:, -count:] if x.shape[1] else x
    return x / np.sqrt(x.var(0).sum() + 1e-30)


def _random() -> np.random.Generator:
    return np.random.default_rng(0)
