"""Evaluates beside training and at its end, and knows the best policy. Rank 0 alone uses it."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from r2d2.config.constraints import Limits, over_limit
from r2d2.config.supervision import EvalSettings
from r2d2.envs.games.rivalry import Rivalry
from r2d2.envs.streams import Outcome, mean_signals
from r2d2.loop.actors import Actors
from r2d2.loop.estimates import Estimate
from r2d2.loop.progress import Progress
from r2d2.loop.publisher import on_host
from r2d2.system import seeds
from r2d2.system.errors import InputError, RunError
from r2d2.system.messages import say

_OFTEN, _SELDOM = 100, 500  # Updates between evaluations that the config does not ask for.
_GAMES_TO_REVISE = 100
_FIRST_ESTIMATE = 1250  # Updates. The later ones come each time that the count has doubled.


@dataclass(frozen=True)
class Scoring:
    """What a run is scored by."""

    settings: EvalSettings
    goal: float | None
    window: int  # The episodes in train_return, and the least that confirm one.
    varied: bool = False  # Training's episodes are of several tasks, or of easier stages.
    may_be_rivals: bool = False  # The run's games decide whether their players are.
    limits: Limits = field(default_factory=dict)
    estimated: bool = False  # It ends with an estimate, in place of an evaluation.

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


class Scored(NamedTuple):
    """A policy with its score."""

    score: float
    score_of: str  # train_return, eval_return or estimate.
    updates: int
    measure: str  # As in `Progress`.
    rivals: bool
    weights: Any  # They may still be on the device, so that no new best waits for it.
    over_limit: float = 0.0

    def holds_against(self, other: "Scored") -> bool:
        """A return of training proves nothing against an evaluation."""
        kinds = self.score_of, other.score_of
        return self.measure == other.measure and kinds == ("eval_return", "train_return")


class Result(NamedTuple):
    outcomes: list[Outcome]
    score: float
    updates: int
    weights: np.ndarray
    confirmed: bool  # It has reached the goal on fresh episodes, and training has stood still.
    over_limit: float | None = None  # Where there are constraints.


class Evaluations:
    """A score that reaches the goal is of old weights, and may be the luckiest of many.

    So it only counts once the weights that would be saved have reached it again, on new episodes.
    """

    def __init__(
        self,
        scoring: Scoring,
        seed: int,
        actors: Actors,
        weights: Callable[[], Any],
        progress: Progress,
        best: Scored | None = None,
        estimate: Callable[[np.ndarray, Callable[[], bool]], Estimate | None] | None = None,
    ) -> None:
        """`estimate` stands in for a simulator. It gives up when its second argument is true."""
        self._estimate, self._estimated_at = estimate, progress.counts["updates"]
        self._scoring, self._settings = scoring, scoring.evaluation(progress.rivals)
        self._seed, self._actors, self._weights = seed, actors, weights
        self._progress, self.best, self._rivalry = progress, best, Rivalry()
        self._begun_at, self._best_before = progress.counts["updates"], best
        self._playing: np.ndarray | None = None
        self._latest: Result | None = None
        self._not_before = 0  # Episodes. Where a train_return has misled, a new one is waited for.
        self._misled = 0
        self._recent = deque[Outcome](maxlen=scoring.window * bool(scoring.limits))
        self._over_limit = 0.0  # Of those.
        self.final_estimate: Estimate | None = None
        self.confirming = False  # Training is paused while this is true.

    def observe(self, outcomes: Sequence[Outcome], updates: int) -> None:
        """Takes in episodes of training."""
        progress = self._progress
        if self._scoring.may_be_rivals and outcomes:
            for outcome in outcomes:
                if not outcome.failed:
                    self._rivalry.add(outcome.returns)
            verdict = self._rivalry.verdict(_GAMES_TO_REVISE)
            if verdict is not None and verdict != progress.rivals and self._playing is None:
                self._settings, self._latest = self._scoring.evaluation(verdict), None
                progress.rescore(verdict, bool(self._settings.every))
                found = "are rivals" if verdict else "share their rewards"
                say(f"The players {found}. {self._scoring.describe_game(verdict)}")
        if self._scoring.limits:
            self._recent.extend(outcomes)
            self._over_limit = self._scoring.over_limit(self._recent) if self._recent else math.inf
        if not self._settings.every and progress.score is not None:
            self._offer(progress.score, "train_return", updates, None, self._over_limit)

    def poll(self, updates: int, settle: Callable[[], int] | None = None) -> Result | None:
        """A result, if one is new. `settle` waits for the updates under way, and counts all."""
        settle = settle or (lambda: updates)
        every, progress = self._settings.every, self._progress
        due = updates >= max(_FIRST_ESTIMATE, 2 * self._estimated_at)
        if due and (found := self._estimated(settle, bool)):
            say(f"After {self._estimated_at:,} updates, {found.describe()}")
        if self._playing is None and every and updates - self._begun_at >= every:
            self._begin(updates)
        new = progress.counts["episodes"] >= self._not_before and updates > self._begun_at
        if (
            self._playing is None
            and not every
            and new
            and self._reaches(progress.score, self._over_limit)
        ):
            self._begin(settle(), confirming=True)
        if not (result := self._collect(0.2 if self.confirming else 0)):
            return None
        if self.confirming:  # Ever more seldom, so that confirming never takes most of the time.
            self._misled += 1
            wait = self._scoring.window * self._misled // 2
            self._not_before = progress.counts["episodes"] + wait
        self.confirming = not self.confirming and self._reaches(result.score, result.over_limit)
        if self.confirming:
            self._begin(settle(), confirming=True)
        return result

    def conclude(self, updates: int, waiting: Callable[[], bool]) -> Result | None:
        """Scores the final weights. It gives up when `waiting`, which it calls often, is false."""
        asked = self._settings.every
        if updates and (self._scoring.estimated or updates >= _FIRST_ESTIMATE):
            self.final_estimate = self._estimated(lambda: updates, lambda: not waiting())
        # A task whose episodes have never ended has no return. Offline, nothing is known of that.
        endless = self._progress.counts["env_steps"] and not self._progress.counts["episodes"]
        if not (self._settings.at_end and updates and (asked or not endless)):
            return None
        try:
            return self._final(updates, waiting)
        except RunError as error:
            if asked or isinstance(error, InputError):
                raise
            say(f"The final weights have no score, as their evaluation failed: {error}")
            return None

    def _estimated(self, settle: Callable[[], int], give_up: Callable[[], bool]) -> Estimate | None:
        """It ranks by the low end of the interval, since the highest estimate may be luck."""
        if not self._estimate:
            return None
        self._estimated_at, weights = settle(), on_host(self._weights())
        if found := self._estimate(weights, give_up):
            self._offer(found.interval[0], "estimate", self._estimated_at, weights, None)
        return found

    def _final(self, updates: int, waiting: Callable[[], bool]) -> Result | None:
        def awaited() -> Result | None:
            while not (result := self._collect(0.2)) and waiting():
                pass
            return result

        if self._playing is not None and not awaited():
            return None
        self.confirming, final = False, self._latest
        if not final or final.updates != updates:
            self._begin(updates)
            if not (final := awaited()):
                return None
        best = self.best
        old = self._best_before
        unbeaten = old if best and old and old.holds_against(best) else None
        if best and best.updates != updates and self._is_in_doubt(best):
            self._begin(updates, weights=best.weights)
            if own := awaited():
                self.best = unbeaten
                self._offer(own.score, "eval_return", best.updates, best.weights, own.over_limit)
        if unbeaten and self.best is best:
            self.best = unbeaten
        self._offer(final.score, "eval_return", updates, final.weights, final.over_limit)
        return final

    def _is_in_doubt(self, best: Scored) -> bool:
        """Whether it needs an evaluation of its own before it is compared with the last."""
        explored = best.score_of == "train_return"  # Many versions played its episodes.
        # As the best of many evaluations, it may have kept its limits by luck.
        lucky = bool(self._settings.every and self._scoring.limits and not best.over_limit)
        return best.measure == self._progress.measure and (explored or lucky)

    def _collect(self, timeout: float) -> Result | None:
        if self._playing is None or (outcomes := self._actors.evaluation(timeout)) is None:
            return None
        score = float(np.mean([outcome.total for outcome in outcomes]))
        over = self._scoring.over_limit(outcomes) if self._scoring.limits else None
        confirmed = self.confirming and self._reaches(score, over)
        self._latest = Result(outcomes, score, self._begun_at, self._playing, confirmed, over)
        if self._settings.every:
            self._offer(score, "eval_return", self._begun_at, self._playing, over)
        self._playing = None
        return self._latest

    def _offer(
        self,
        score: float,
        score_of: str,
        updates: int,
        weights: np.ndarray | None,
        over: float | None,
    ) -> None:
        """Limits come before the score. Of two equal evaluations, the later has trained more.

        Without `weights`, it is the present ones' score.
        """
        best, progress, evaluated = self.best, self._progress, score_of != "train_return"
        if best and best.measure == progress.measure:
            ours, theirs = (-(over or 0), score), (-best.over_limit, best.score)
            if evaluated and best.score_of == score_of and ours < theirs:
                return
            if not evaluated and ours <= theirs:
                return
        weights = self._weights() if weights is None else weights
        about = progress.measure, progress.rivals, weights, over or 0.0
        self.best = Scored(score, score_of, updates, *about)

    def _reaches(self, score: float | None, over: float | None) -> bool:
        goal = self._scoring.goal
        return score is not None and goal is not None and score >= goal and not over

    def _begin(
        self, updates: int, confirming: bool = False, weights: np.ndarray | None = None
    ) -> None:
        seed, episodes = self._settings.seed, self._settings.episodes
        if seed is None or confirming:
            seed = seeds.derive(self._seed, "confirming" if confirming else "evaluation", updates)
        if confirming and not self._settings.every:
            episodes = max(episodes, self._scoring.window)
        self._begun_at, self.confirming = updates, confirming
        self._playing = on_host(self._weights() if weights is None else weights)
        self._actors.begin_evaluation(self._playing, seed, episodes, self._progress.rivals)
