"""What can be wrong with a run, and what the episodes that a policy plays show of it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from r2d2.data.episodes import Episode

_OUT_OF_SIGHT = 0.05  # The discount's weight on a reward that it hardly sees.
_LATE_SHARE = 1 / 3
_ENDING_SHARE = 0.05
_SURPRISE = 0.25  # Of the return's mean square.
_CLEARLY = 4  # Standard errors.


class Finding(NamedTuple):
    name: str
    evidence: str
    setting: str  # The first one to change.
    advice: str

    def __str__(self) -> str:
        return f"{self.evidence} {self.advice}"


class Played(NamedTuple):
    trained: Sequence[Episode]  # The policy's best actions.
    values: Sequence[np.ndarray]  # Its T + 1 estimates in each of those. Empty if it makes none.
    random: Sequence[Episode]
    unlimited: Sequence[Episode]  # Of both, without env.time_limit. Empty if the run has none.
    time_limit: int | None
    discount: float

    def beats_random(self) -> bool:
        ours, theirs = (_returns(own) for own in (self.trained, self.random))
        error = np.sqrt(ours.var() / len(ours) + theirs.var() / len(theirs))
        return bool(ours.mean() - theirs.mean() > _CLEARLY * error)


def cut_episodes(played: Played) -> Finding | None:
    """A limit does no harm to a task that never ends, or that can end in time."""
    ending = [len(episode.rewards) for episode in played.unlimited if episode.terminated]
    if any(episode.terminated for episode in [*played.trained, *played.random]):
        return None
    if not ending or len(ending) < _ENDING_SHARE * len(played.unlimited):
        return None
    return Finding(
        "cut_episodes",
        f"every episode is cut by env.time_limit={played.time_limit}, so the policy never sees "
        f"how one ends. Without the limit, {len(ending)} of {len(played.unlimited)} ended by "
        f"themselves, after about {np.median(ending):,.0f} steps.",
        "env.time_limit",
        f"Raise env.time_limit to {max(ending):,} or more, or remove it.",
    )


def late_rewards(played: Played) -> Finding | None:
    """Random play shows what rewards there are, which a short-sighted policy may never reach."""
    rewards = np.concatenate([episode.rewards for episode in played.random])
    waits = np.concatenate([_waits(episode.rewards) for episode in played.random])
    late = (played.discount**waits < _OUT_OF_SIGHT) & (rewards != 0)
    share = np.abs(rewards[late]).sum() / (np.abs(rewards).sum() or 1)
    if share < _LATE_SHARE:
        return None
    sizes = np.abs(rewards[late])
    size, wait = (
        float(np.quantile(x, 0.5, weights=sizes, method="inverted_cdf"))
        for x in (sizes, waits[late])
    )
    ours, theirs = (
        np.mean([x.rewards[np.abs(x.rewards) >= size / 2].sum() for x in own])
        for own in (played.trained, played.random)
    )
    if ours - theirs > abs(theirs) / 2:  # It has learned of them all the same.
        return None
    return Finding(
        "late_rewards",
        f"rewards come later than agent.discount={played.discount:g} looks. In random play, "
        f"{share:.0%} of all reward comes after a wait of about {wait:,.0f} steps, where the "
        f"discount leaves {played.discount**wait:.2g} of it. Of such rewards the policy gets "
        f"{ours:.3g} in an episode, and random play {theirs:.3g}.",
        "agent.discount",
        f"Raise agent.discount to {1 - 10 ** -np.ceil(np.log10(2 * wait)):g}.",
    )


def unpredictable_returns(played: Played) -> Finding | None:
    """Noise in many small steps averages out, so only one step's surprise counts."""
    if not played.values:
        return None
    surprises = []
    for episode, values in zip(played.trained, played.values, strict=True):
        later = np.append(values[1:-1], 0 if episode.terminated else values[-1])
        errors = episode.rewards + played.discount * later - values[:-1]
        surprises.append(errors[np.abs(errors).argmax()])
    returns = _returns(played.trained)
    spread = min(np.var(surprises), returns.var())
    if spread <= _SURPRISE * np.mean(returns**2):
        return None
    return Finding(
        "unpredictable_returns",
        "the return cannot be predicted from what is observed. With its best actions the policy "
        f"gets {returns.mean():.3g} ± {returns.std():.3g}, and in a single step of each episode "
        f"its value is wrong by ± {np.std(surprises):.3g}.",
        "env.observation_keys",
        "Add what the reward depends on to the observation, and check that env.observation_keys "
        "and env.wrappers keep it. If the task is one of chance, nothing is wrong.",
    )


def _returns(episodes: Sequence[Episode]) -> np.ndarray:
    return np.array([episode.rewards.sum() for episode in episodes])


def _waits(rewards: np.ndarray) -> np.ndarray:
    """For each reward, the steps since one of at least half its size, or since the start."""
    sizes = np.abs(rewards)
    waits = np.zeros(len(sizes))
    larger: list[int] = []  # The steps whose size no later one has reached.
    for step, size in enumerate(sizes):
        before = next((x for x in reversed(larger) if sizes[x] >= size / 2), -1)
        waits[step] = step - before - 1
        while larger and sizes[larger[-1]] <= size:
            larger.pop()
        larger.append(step)
    return waits
