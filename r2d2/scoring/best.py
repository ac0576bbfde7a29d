"""Which of two scored policies is the better."""

from typing import Any, NamedTuple


class Scored(NamedTuple):
    """A policy with its score."""

    score: float
    score_of: str  # train_return, eval_return or estimate.
    updates: int
    measure: str  # As in `Standing`.
    rivals: bool
    weights: Any  # They may still be on the device, so that no new best waits for it.
    over_limit: float = 0.0

    def holds_against(self, other: "Scored") -> bool:
        """A return of training proves nothing against an evaluation."""
        kinds = self.score_of, other.score_of
        return self.measure == other.measure and kinds == ("eval_return", "train_return")

    def replaces(self, best: "Scored | None") -> bool:
        """Constraints come before the score. Of equal evaluations, the later has trained more."""
        if best is None or best.measure != self.measure:
            return True
        ours = -self.over_limit, self.score
        theirs = -best.over_limit, best.score
        if self.score_of == "train_return":
            return ours > theirs
        return self.score_of != best.score_of or ours >= theirs
