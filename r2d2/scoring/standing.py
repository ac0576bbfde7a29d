"""A run's latest scores, as its records, its checkpoints and its summary have them."""

import uuid
from typing import Any, NamedTuple

import numpy as np

from r2d2.envs.streams import Outcome
from r2d2.loop.progress import COUNTERS, Progress

EVALUATED = ("eval_return", "eval_updates", "over_limit", "failed_episodes")  # Of the latest one.
RECORDED = (*COUNTERS, "seconds", "train_return", *EVALUATED)


class Evaluation(NamedTuple):
    outcomes: list[Outcome]
    score: float
    updates: int
    weights: np.ndarray
    over_limit: float | None  # Where there are constraints.


class Standing:
    def __init__(
        self, progress: Progress, stored: dict[str, Any], rivals: bool, evaluated: bool
    ) -> None:
        """An `evaluated` run is scored by its evaluations, and any other by its training."""
        self.progress = progress
        self.rivals = rivals
        self.evaluated = evaluated
        self.measure: str = stored.get("measure", "")  # Scores compare only within one.
        self.latest = {name: stored.get(name) if evaluated else None for name in EVALUATED}
        self._confirmed = confirmed_score(stored)
        self._confirmed_at = progress.counts["updates"]

    @property
    def score(self) -> float | None:
        """What the best policy is chosen by."""
        if self.evaluated:
            return self.latest["eval_return"]
        return self.progress.train_return if self.progress.window_is_full else None

    @property
    def score_name(self) -> str:
        return "eval_return" if self.evaluated else "train_return"

    @property
    def confirmed(self) -> float | None:
        """The score with which the present weights have reached a goal."""
        return self._confirmed if self._confirmed_at == self.progress.counts["updates"] else None

    def add(self, evaluation: Evaluation) -> None:
        self.latest = {
            "eval_return": evaluation.score,
            "eval_updates": evaluation.updates,
            "over_limit": evaluation.over_limit,
            "failed_episodes": sum(outcome.failed for outcome in evaluation.outcomes),
        }

    def confirm(self, evaluation: Evaluation) -> None:
        """It has reached the goal on fresh episodes, while training stood still."""
        self._confirmed = evaluation.score
        self._confirmed_at = evaluation.updates

    def start_over(self, rivals: bool, evaluated: bool) -> None:
        """Scores have come to mean something else."""
        self.rivals = rivals
        self.evaluated = evaluated
        self.measure = uuid.uuid4().hex
        self.latest = dict.fromkeys(EVALUATED)
        self._confirmed = None

    def record(self) -> dict[str, Any]:
        return self.progress.record() | self.latest

    def save(self) -> dict[str, Any]:
        """A checkpoint's progress."""
        return (
            self.progress.save()
            | self.latest
            | {
                "score": self.score,
                "score_of": self.score_name,
                "confirmed": self.confirmed,
                "measure": self.measure,
                "rivals": self.rivals,
            }
        )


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
