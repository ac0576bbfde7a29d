"""How far the run has come, over all ranks, and whether that is far enough."""

import uuid
from collections import deque
from typing import Any, NamedTuple

from r2d2.config.supervision import LogSettings, StopSettings
from r2d2.data.segment import DROPS

RESTARTS = ("env_restarts", "actor_restarts", "store_restarts", "learner_restarts")
COUNTERS: tuple[str, ...] = ("env_steps", "trained_steps", "updates", "episodes", "skipped_updates")
COUNTERS += (*RESTARTS, *DROPS, "stale_gradients", "train_failed_episodes")
EVALUATED = ("eval_return", "eval_updates", "over_limit", "failed_episodes")  # Of the latest one.
RECORDED = (*COUNTERS, "seconds", "train_return", *EVALUATED)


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
    evaluated: float = 0
    eval_return: float = 0
    eval_updates: float = 0
    over_limit: float = 0  # -1 without constraints.
    failed_episodes: float = 0
    confirmed: float = 0  # That evaluation was of the present weights, and has reached stop.score.
    concluded: float = 0  # It has the score of the final weights, or has given up on it.
    written: float = 0  # 1 when that checkpoint is on disk, and -1 if it has failed.

    @property
    def interruption(self) -> str | None:
        flags = {"SIGINT": self.sigint, "SIGTERM": self.sigterm, "request": self.asked}
        return next((name for name, flag in flags.items() if flag), None)


def limit_reached(stop: StopSettings, reached: dict[str, Any]) -> str | None:
    for name, limit in vars(stop).items():
        if limit is not None and reached[name] is not None and reached[name] >= limit:
            return f"stop.{name}"
    return None


def confirmed_score(stored: dict[str, Any]) -> float | None:
    return stored.get("confirmed", stored.get("score"))  # Format 1 stopped on its score.


def without_scores(stored: dict[str, Any]) -> dict[str, Any]:
    """What a resume keeps of a checkpoint's progress when scores come to mean something else."""
    kept = {name: stored[name] for name in (*COUNTERS, "seconds") if name in stored}
    return kept | {"measure": uuid.uuid4().hex}


def summarized(record: dict[str, Any]) -> dict[str, Any]:
    """Its eval_return is of the final weights. Without one, failed_episodes are training's."""
    summary = {name: record.get(name, 0 if name in COUNTERS else None) for name in RECORDED}
    if record.get("confirmed") is not None:  # Format 2 notes no other evaluation's updates.
        summary["eval_updates"] = summary["updates"]
    final = summary["eval_updates"] == summary["updates"]
    if final:
        return summary
    return (
        summary | dict.fromkeys(EVALUATED) | {"failed_episodes": summary["train_failed_episodes"]}
    )


class Progress:
    """Counters are Python's integers, which cannot overflow."""

    def __init__(
        self,
        stop: StopSettings,
        log: LogSettings,
        evaluated: bool,
        clock: str,
        stored: dict[str, Any] | None = None,
        rivals: bool = False,
    ) -> None:
        """An `evaluated` run is scored by its evaluations, and any other by its training."""
        self._stop, self._episodes, self._evaluated = stop, log.window, evaluated
        self._clock, self.rivals, stored = clock, rivals, stored or {}
        self.measure: str = stored.get("measure", "")  # Scores compare only within one.
        self.counts: dict[str, int] = {name: stored.get(name, 0) for name in COUNTERS}
        self.seconds: float = stored.get("seconds", 0.0)
        self.eval_return: float | None = stored.get("eval_return") if self._evaluated else None
        self.eval_updates: int | None = stored.get("eval_updates") if self._evaluated else None
        self.over_limit: float | None = stored.get("over_limit") if self._evaluated else None
        self.failed_episodes: int | None = stored.get("failed_episodes") if evaluated else None
        self.confirmed = confirmed_score(stored)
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
    def score(self) -> float | None:
        """What the best policy is chosen by."""
        if self._evaluated:
            return self.eval_return
        return self.train_return if self._in_window >= self._episodes else None

    @property
    def score_name(self) -> str:
        return "eval_return" if self._evaluated else "train_return"

    def add(self, vote: Vote) -> None:
        self.seconds = vote.seconds
        for name in "env_steps", "train_failed_episodes", *RESTARTS:
            self.counts[name] += int(getattr(vote, name))
        if vote.evaluated:
            self.eval_return, self.eval_updates = vote.eval_return, int(vote.eval_updates)
            self.over_limit = vote.over_limit if vote.over_limit >= 0 else None
            self.failed_episodes = int(vote.failed_episodes)
            self.confirmed = vote.eval_return if vote.confirmed else None
        if vote.episodes:
            self.counts["episodes"] += int(vote.episodes)
            self._window.append((int(vote.episodes), vote.returns))
            self._in_window += int(vote.episodes)
            while self._in_window - self._window[0][0] >= self._episodes:
                self._in_window -= self._window.popleft()[0]

    def rescore(self, rivals: bool, evaluated: bool) -> None:
        self.rivals, self._evaluated, self.measure = rivals, evaluated, uuid.uuid4().hex
        self.eval_return = self.eval_updates = self.over_limit = self.confirmed = None
        self.failed_episodes = None

    def count(self, counts: dict[str, int]) -> None:
        for name, count in counts.items():
            self.counts[name] += count
        self.confirmed = None

    def ends_at(self, updates: int) -> bool:
        return self._stop.updates is not None and updates >= self._stop.updates

    def limit_reached(self) -> str | None:
        reached = self.counts | {"seconds": self.seconds, "score": self.confirmed}
        return limit_reached(self._stop, reached)

    def record(self) -> dict[str, Any]:
        scores = {name: getattr(self, name) for name in ("train_return", *EVALUATED)}
        return {**self.counts, "seconds": self.seconds, **scores}

    def save(self) -> dict[str, Any]:
        return self.record() | {
            "score": self.score,
            "score_of": self.score_name,
            "confirmed": self.confirmed,
            "window": list(self._window),
            "measure": self.measure,
            "rivals": self.rivals,
        }
