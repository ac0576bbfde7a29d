"""What a run is scored by, and how often."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from r2d2.config.constraints import Limits, over_limit
from r2d2.config.supervision import EvalSettings
from r2d2.envs.streams import Outcome, mean_signals

_OFTEN, _SELDOM = 100, 500  # Updates between evaluations that the config does not ask for.


@dataclass(frozen=True)
class Scoring:
    settings: EvalSettings
    goal: float | None
    window: int  # The episodes in train_return, and the least that confirm one.
    varied: bool = False  # Training's episodes are of several tasks, or of easier stages.
    may_be_rivals: bool = False  # The run's games decide whether their players are.
    limits: Limits = field(default_factory=dict)
    estimated: bool = False  # It ends with an estimate, in place of an evaluation.
    seed: int = 0  # The run's.

    def reaches_goal(self, score: float | None, over: float | None) -> bool:
        """`over` is how far it lies over the constraints."""
        if score is None or self.goal is None:
            return False
        return score >= self.goal and not over

    def over_limit(self, outcomes: Sequence[Outcome]) -> float:
        return over_limit(self.limits, mean_signals(outcomes)) if self.limits and outcomes else 0.0

    def evaluation(self, rivals: bool) -> EvalSettings:
        """Evaluation is on wherever the return of training would mislead."""
        settings = self.settings
        if settings.every:
            return settings
        if settings.opponent(rivals):
            return replace(settings, every=_OFTEN, episodes=max(settings.episodes, self.window))
        if self.varied:
            return replace(settings, every=_SELDOM if self.goal is None else _OFTEN)
        return settings

    def describe_game(self, rivals: bool) -> str:
        if against := self.settings.opponent(rivals):
            every = self.evaluation(rivals).every
            return f"The score is the return against {against}, every {every} updates."
        return "The score is the players' mean return."
