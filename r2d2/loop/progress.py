"""How far the run has come, over all ranks, and whether that is far enough."""

from collections import deque
from typing import Any, NamedTuple

from r2d2.config.supervision import StopSettings
from r2d2.data.segment import DROPS

RESTARTS = ("env_restarts", "actor_restarts", "store_restarts", "learner_restarts")
COUNTERS: tuple[str, ...] = ("env_steps", "trained_steps", "updates", "episodes", "skipped_updates")
COUNTERS += (*RESTARTS, *DROPS, "stale_gradients", "train_failed_episodes")


class Vote(NamedTuple):
    """What a rank brings to each round. All ranks act on the sum, so they act alike."""

    ready: float  # It has a batch staged.
    env_steps: float
    episodes: float
    returns: float  # Their sum.
    sigint: float
    sigterm: float
    asked: float  # By `r2d2 stop`.
    called_off: float = 0  # By a callback.
    env_restarts: float = 0
    actor_restarts: float = 0
    store_restarts: float = 0
    learner_restarts: float = 0
    train_failed_episodes: float = 0
    archived: float = 0  # Its replay is on disk, for the checkpoint under way.
    # Rank 0 alone fills in the rest.
    seconds: float = 0
    report: float = 0
    checkpoint: float = 0
    solved: float = 0  # The present weights have reached stop.score.
    concluded: float = 0  # It has the score of the final weights, or has given up on it.
    written: float = 0  # 1 when that checkpoint is on disk, and -1 if it has failed.

    @property
    def interruption(self) -> str | None:
        flags = {"SIGINT": self.sigint, "SIGTERM": self.sigterm, "request": self.asked}
        return next((name for name, flag in flags.items() if flag), None)

    @property
    def verdict(self) -> str | None:
        """Of the scorer or of a callback, that the run has trained enough."""
        if self.solved:
            return "stop.score"
        return "request" if self.called_off else None


def limit_reached(stop: StopSettings, reached: dict[str, Any]) -> str | None:
    for name, limit in vars(stop).items():
        if limit is not None and reached[name] is not None and reached[name] >= limit:
            return f"stop.{name}"
    return None


class Progress:
    """Counters are Python's integers, which cannot overflow."""

    def __init__(self, stop: StopSettings, window: int, clock: str, stored: dict[str, Any]) -> None:
        """`window` is the episodes in train_return. `stored` is empty for a new run."""
        self.stop = stop
        self._episodes = window
        self._clock = clock
        self.counts: dict[str, int] = {name: stored.get(name, 0) for name in COUNTERS}
        self.seconds: float = stored.get("seconds", 0.0)
        # Episodes and their total return, for each round in which some ended.
        self._window: deque[tuple[int, float]] = deque(map(tuple, stored.get("window", [])))
        self._in_window = sum(count for count, _ in self._window)

    @property
    def clock(self) -> int:
        return self.counts[self._clock]

    @property
    def train_return(self) -> float | None:
        return sum(total for _, total in self._window) / self._in_window if self._window else None

    @property
    def window_is_full(self) -> bool:
        return self._in_window >= self._episodes

    def add(self, vote: Vote, envs_growth: float = 1.0) -> None:
        """The window grows with the environments.

        New ones begin together, so their short and long episodes end in waves. A window of far
        fewer episodes than environments would follow each wave.
        """
        self.seconds = vote.seconds
        for name in "env_steps", "train_failed_episodes", *RESTARTS:
            self.counts[name] += int(getattr(vote, name))
        if vote.episodes:
            self.counts["episodes"] += int(vote.episodes)
            self._window.append((int(vote.episodes), vote.returns))
            self._in_window += int(vote.episodes)
            while self._in_window - self._window[0][0] >= self._episodes * envs_growth:
                self._in_window -= self._window.popleft()[0]

    def count(self, counts: dict[str, int]) -> None:
        for name, count in counts.items():
            self.counts[name] += count

    def ends_at(self, updates: int) -> bool:
        return self.stop.updates is not None and updates >= self.stop.updates

    def limit_reached(self) -> str | None:
        """Any but stop.score, of which the scorer tells."""
        return limit_reached(self.stop, self.counts | {"seconds": self.seconds, "score": None})

    def record(self) -> dict[str, Any]:
        return {**self.counts, "seconds": self.seconds, "train_return": self.train_return}

    def save(self) -> dict[str, Any]:
        return self.record() | {"window": list(self._window)}
