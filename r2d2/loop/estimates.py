"""Estimates a policy's value from logged episodes alone, and how far that can be trusted."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from r2d2.actor.logged import Logged
from r2d2.learner.fitted_q import Member, Problem, fitted_values

_FOR_POLICY, _FOR_LOGS = 5, 2  # Networks.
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
    """Each network learns from its own resample of the episodes.

    Two more value the logged policy, whose value is known. Their miss widens the interval.
    """
    starts, ends, random = logged.first.nonzero()[0], logged.last.nonzero()[0], _random()
    episodes = [np.arange(start, end) for start, end in zip(starts, ends, strict=True)]
    returns = np.zeros(len(logged.first))
    for rows in episodes:
        returns[rows] = scipy.signal.lfilter([1], [1, -discount], logged.reward[rows + 1][::-1])[
            ::-1
        ]
    lengths, cut = ends - starts, ~logged.terminal[ends]
    horizon = int(lengths.max()) if cut[lengths == lengths.max()].any() else None

    seen = _standardized(logged.seen)
    state = np.hstack([seen, _principal(logged.memory, _MEMORY_FEATURES)], dtype=np.float32)
    flags, taken = (logged.reward, logged.terminal), logged.taken.copy()
    taken[ends] = taken[ends - 1]  # A last row has no action, and a cut episode would go on.
    members = [Member(taken[:, None], np.concatenate(episodes), starts)] * _FOR_LOGS
    for drawn in random.integers(len(starts), size=(_FOR_POLICY, len(starts))):
        members.append(
            Member(logged.chosen, np.concatenate([episodes[x] for x in drawn]), starts[drawn])
        )
    values = fitted_values(
        Problem(state, taken, *flags, returns, discount, horizon), members, give_up
    )
    if values is None:
        return None
    known, own = float(returns[starts].mean()), values[_FOR_LOGS:]
    reach = scipy.stats.t.ppf(0.975, _FOR_POLICY - 1) * own.std(ddof=1)
    reach += np.abs(values[:_FOR_LOGS] - known).mean()
    value, unsupported = float(own.mean()), unsupported_share(logged, seen)
    about = unsupported <= MOST_UNSUPPORTED, unsupported, discount, horizon, len(starts)
    return Estimate(value, [value - float(reach), value + float(reach)], known, *about)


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
