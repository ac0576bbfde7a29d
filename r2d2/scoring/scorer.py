"""Scores the weights that the learner offers, beside training and at its end. Rank 0 alone does.

Its work is a generator, which reads from top to bottom and yields whenever the learner should go
on. So a serial run needs no thread, and repeats exactly.
"""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from r2d2 import seeds
from r2d2.envs.games.rivalry import Rivalry
from r2d2.envs.streams import Outcome
from r2d2.errors import InputError, RunError
from r2d2.loop.publisher import on_host
from r2d2.messages import say
from r2d2.scoring.best import Scored
from r2d2.scoring.estimates import Estimate
from r2d2.scoring.rules import Scoring
from r2d2.scoring.standing import Evaluation, Standing

_GAMES_TO_REVISE = 100
_FIRST_ESTIMATE = 1250  # Updates. The later ones come each time that the count has doubled.
_WAIT_SECONDS = 0.2  # For an evaluation, when the learner has nothing else to do.


class Player(Protocol):
    """Plays episodes with fixed weights, wherever its simulators run."""

    def begin_evaluation(
        self, weights: np.ndarray, seed: int, episodes: int, rivals: bool
    ) -> None: ...

    def evaluation(self, timeout: float) -> list[Outcome] | None:
        """The result of the evaluation begun last, or None if it needs longer."""


class Means(NamedTuple):
    """What scores are made with."""

    weights: Callable[[], Any]  # The present ones. They may stay on the device.
    player: Player
    meter: Callable[[list[Outcome]], None]  # Is shown each evaluation's episodes.
    # Stands in for a simulator. It gives up when its second argument is true.
    estimate: Callable[[np.ndarray, Callable[[], bool]], Estimate | None] | None = None


class Scorer:
    def __init__(
        self, scoring: Scoring, standing: Standing, means: Means, best: Scored | None = None
    ) -> None:
        self.standing = standing
        self.best = best
        self.final_estimate: Estimate | None = None
        self.solved = scoring.reaches_goal(standing.confirmed, over=None)
        self._scoring = scoring
        self._settings = scoring.evaluation(standing.rivals)
        self._means = means
        self._counts = standing.progress.counts
        self._updates = self._counts["updates"]  # Of the weights on offer.
        self._scored_at = self._updates  # Of those that it took last.
        self._settle: Callable[[], int] = lambda: self._updates
        self._latest: Evaluation | None = None
        self._rivalry = Rivalry()
        self._recent = deque[Outcome](maxlen=scoring.window)  # Of training, under constraints.
        self._recently_over = 0.0
        self.begin()

    def begin(self) -> None:
        self.pauses_training = False
        self._best_before = self.best  # Of the run's earlier stretches.
        self._ending = False
        self._work = self._during_training()

    def offer(self, outcomes: Sequence[Outcome], updates: int, settle: Callable[[], int]) -> None:
        """`outcomes` are of training. `settle` waits for the updates under way, and counts all."""
        self._updates = updates
        self._settle = settle
        self._observe(outcomes)
        next(self._work)

    def conclude(self, updates: int, waiting: Callable[[], bool]) -> None:
        """Scores the final weights. It gives up when `waiting`, which it calls often, is false."""
        self._updates = updates
        self._ending = True
        if not updates:
            return
        if self._means.estimate and (self._scoring.estimated or updates >= _FIRST_ESTIMATE):
            self.final_estimate = self._estimate(updates, give_up=lambda: not waiting())
        asked = self._settings.every
        # A task whose episodes have never ended has no return. Offline, nothing is known of that.
        endless = self._counts["env_steps"] and not self._counts["episodes"]
        if not self._settings.at_end or (endless and not asked):
            return
        try:
            for _ in self._at_the_end():
                if not waiting():
                    return
        except RunError as error:
            if asked or isinstance(error, InputError):
                raise
            say(f"The final weights have no score, as their evaluation failed: {error}")

    def _observe(self, outcomes: Sequence[Outcome]) -> None:
        if self._scoring.may_be_rivals:
            for outcome in outcomes:
                if not outcome.failed:
                    self._rivalry.add(outcome.returns)
        if self._scoring.limits:
            self._recent.extend(outcomes)
            over = self._scoring.over_limit(self._recent)
            self._recently_over = over if self._recent else math.inf
        score = self.standing.score
        if not self._settings.every and score is not None:
            scored = self._scored(score, "train_return", self._updates, self._recently_over)
            if scored.replaces(self.best):
                self.best = scored._replace(weights=self._means.weights())

    def _during_training(self) -> Iterator[None]:
        misled = 0  # Times that a train_return has reached the goal, and its weights have not.
        not_before = 0  # Episodes.
        while not self._ending:
            self._revise_the_game()
            every = self._settings.every
            since = self._updates - self._scored_at
            if self._means.estimate:
                self._estimate_if_due()
            elif every and since >= every:
                yield from self._evaluate()
            elif not every and since > 0 and self._training_reaches_goal(not_before):
                yield from self._confirm()
                # Ever more seldom, so that confirming never takes most of the time.
                misled += 1
                not_before = self._counts["episodes"] + self._scoring.window * misled // 2
            if not self._ending:
                yield

    def _training_reaches_goal(self, least_episodes: int) -> bool:
        if self._counts["episodes"] < least_episodes:
            return False
        return self._scoring.reaches_goal(self.standing.score, self._recently_over)

    def _at_the_end(self) -> Iterator[None]:
        yield from self._work  # An evaluation may be under way.
        final = self._latest
        if final is None or final.updates != self._updates:
            final = yield from self._play(self._means.weights(), self._updates)
        self._report(final)
        if self._settings.every:
            self._rank(final)
        best = self.best
        old = self._best_before
        unbeaten = old if best and old and old.holds_against(best) else None
        self.best = unbeaten or best
        self._rank(final)  # The run may be interrupted in what follows.
        if best and best.updates != final.updates and self._is_in_doubt(best):
            again = yield from self._play(best.weights, best.updates)
            self.best = unbeaten
            self._rank(again)
            self._rank(final)

    def _evaluate(self) -> Iterator[None]:
        evaluation = yield from self._play(self._means.weights(), self._updates)
        self._rank(evaluation)
        if self._ending:  # The last record is of the final weights alone.
            self._latest = evaluation
            return
        self._report(evaluation)
        if self._scoring.reaches_goal(evaluation.score, evaluation.over_limit):
            yield from self._confirm()

    def _confirm(self) -> Iterator[None]:
        """A score that reaches the goal is of old weights, and may be the luckiest of many.

        So it only counts once the weights that would be saved reach it again, on new episodes.
        """
        self.pauses_training = True
        self._updates = self._settle()
        evaluation = yield from self._play(self._means.weights(), self._updates, confirming=True)
        if self._settings.every:
            self._rank(evaluation)
        self._report(evaluation)
        self.solved = self._scoring.reaches_goal(evaluation.score, evaluation.over_limit)
        self.pauses_training = self.solved
        if self.solved:
            self.standing.confirm(evaluation)

    def _play(
        self, weights: Any, updates: int, confirming: bool = False
    ) -> Generator[None, None, Evaluation]:
        seed, episodes = self._settings.seed, self._settings.episodes
        if seed is None or confirming:
            purpose = "confirming" if confirming else "evaluation"
            seed = seeds.derive(self._scoring.seed, purpose, self._updates)
        if confirming and not self._settings.every:
            episodes = max(episodes, self._scoring.window)
        self._scored_at = updates
        weights = on_host(weights)
        player = self._means.player
        player.begin_evaluation(weights, seed, episodes, self.standing.rivals)
        while (outcomes := player.evaluation(self._patience())) is None:
            yield
        score = float(np.mean([outcome.total for outcome in outcomes]))
        over = self._scoring.over_limit(outcomes) if self._scoring.limits else None
        return Evaluation(outcomes, score, updates, weights, over)

    def _patience(self) -> float:
        return _WAIT_SECONDS if self.pauses_training or self._ending else 0

    def _estimate_if_due(self) -> None:
        if self._updates < max(_FIRST_ESTIMATE, 2 * self._scored_at):
            return
        if found := self._estimate(self._settle(), give_up=lambda: False):
            say(f"After {self._scored_at:,} updates, {found.describe()}")

    def _estimate(self, updates: int, give_up: Callable[[], bool]) -> Estimate | None:
        """It ranks by the low end of the interval, since the highest estimate may be luck."""
        assert self._means.estimate
        self._scored_at = updates
        weights = on_host(self._means.weights())
        found = self._means.estimate(weights, give_up)
        if found:
            self._keep_if_best(self._scored(found.interval[0], "estimate", updates), weights)
        return found

    def _revise_the_game(self) -> None:
        """Its games may show that the players are rivals after all, or that they are not."""
        rivals = self._rivalry.verdict(_GAMES_TO_REVISE) if self._scoring.may_be_rivals else None
        if rivals is None or rivals == self.standing.rivals:
            return
        self._settings = self._scoring.evaluation(rivals)
        self._latest = None
        self.standing.start_over(rivals, bool(self._settings.every))
        found = "are rivals" if rivals else "share their rewards"
        say(f"The players {found}. {self._scoring.describe_game(rivals)}")

    def _is_in_doubt(self, best: Scored) -> bool:
        """Whether it needs an evaluation of its own before it is compared with the last."""
        explored = best.score_of == "train_return"  # Many versions played its episodes.
        # As the best of many evaluations, it may have kept its constraints by luck.
        lucky = bool(self._settings.every and self._scoring.limits and not best.over_limit)
        return best.measure == self.standing.measure and (explored or lucky)

    def _report(self, evaluation: Evaluation) -> None:
        self._latest = evaluation
        self.standing.add(evaluation)
        self._means.meter(evaluation.outcomes)

    def _rank(self, evaluation: Evaluation) -> None:
        over = evaluation.over_limit or 0.0
        scored = self._scored(evaluation.score, "eval_return", evaluation.updates, over)
        self._keep_if_best(scored, evaluation.weights)

    def _keep_if_best(self, scored: Scored, weights: np.ndarray) -> None:
        if scored.replaces(self.best):
            self.best = scored._replace(weights=weights)

    def _scored(self, score: float, score_of: str, updates: int, over: float = 0.0) -> Scored:
        """Without its weights, which only the best needs."""
        standing = self.standing
        return Scored(score, score_of, updates, standing.measure, standing.rivals, None, over)
