import numpy as np
import pytest

from r2d2.config.supervision import EvalSettings, StopSettings
from r2d2.envs.streams import Outcome
from r2d2.loop.progress import Progress, Vote
from r2d2.scoring.best import Scored
from r2d2.scoring.rules import Scoring
from r2d2.scoring.scorer import Means, Scorer
from r2d2.scoring.standing import Standing


class Run:
    """Its policy scores its one weight."""

    def __init__(self, goal, settings, best=None, costs=(), **more):
        self.weights, self.done, self.seeds = np.array([500.0]), True, []
        self.costs, self.played = iter(costs), []
        self.progress = Progress(StopSettings(score=goal), 4, "env_steps", {})
        self.standing = Standing(self.progress, {}, False, bool(settings.every))
        means = Means(self.weights.copy, self, self.played.append)
        self.scorer = Scorer(Scoring(settings, goal, 4, **more), self.standing, means, best)

    def begin_evaluation(self, weights, seed, episodes, rivals):
        signals = {"wear": next(self.costs, 0)}
        self.outcomes = [Outcome(0, weights[0], 1, {}, signals=signals)] * episodes
        self.seeds.append(seed)

    def evaluation(self, timeout):
        return self.outcomes if self.done else None

    def trains(self, episodes, total):
        self.progress.add(Vote(1, 5, episodes, total, 0, 0, 0))

    def offers(self, updates):
        self.progress.counts["updates"] = updates
        self.scorer.offer([], updates, lambda: updates)


def test_a_score_needs_a_full_window_of_the_newest_episodes_and_alone_stops_nothing():
    run, scores = Run(10, EvalSettings()), []
    for episodes, total in (2, 100), (2, -100), (3, 30), (1, 10):
        run.trains(episodes, total)
        scores.append(run.standing.score)
    assert scores == [None, 0, -14, 10] and run.progress.limit_reached() is None
    run.done = False
    run.offers(1)
    assert run.scorer.pauses_training and not run.scorer.solved
    run.done = True
    run.offers(1)
    assert run.scorer.solved and run.standing.save()["confirmed"] == 500
    run.progress.count({"updates": 1})
    assert run.standing.save()["confirmed"] is None


def test_a_score_by_old_weights_must_be_confirmed_by_the_current_ones_on_new_episodes():
    run = Run(400, EvalSettings(every=10, seed=3))
    run.done = False
    run.offers(10)
    assert not run.played and not run.scorer.pauses_training
    run.weights[0], run.done = 20, True  # Training made it worse meanwhile.
    run.offers(15)
    assert [outcomes[0].total for outcomes in run.played] == [500, 20]
    assert not run.scorer.solved and not run.scorer.pauses_training
    assert (run.scorer.best.score, run.scorer.best.updates) == (500, 10)
    assert run.seeds[0] == 3 != run.seeds[1]


def test_a_lucky_training_return_is_not_believed_twice():
    run = Run(400, EvalSettings(episodes=2))
    run.weights[0] = 20
    run.trains(4, 2000)
    run.offers(1)
    assert not run.scorer.solved and len(run.played[0]) == 4
    run.weights[0] = 450
    run.offers(2)
    assert len(run.played) == 1
    run.trains(4, 2000)
    run.offers(3)
    assert run.scorer.solved


def test_after_a_resume_the_evaluated_best_is_not_beaten_by_a_training_return():
    run = Run(None, EvalSettings(), Scored(600, "eval_return", 1, "", False, np.array([600.0])))
    run.trains(4, 4000)
    run.offers(2)
    assert run.scorer.best.score == 1000
    run.scorer.conclude(3, lambda: True)
    assert run.standing.latest["eval_return"] == 500
    assert run.scorer.best.weights == [600]


def test_the_best_of_many_evaluations_must_keep_its_constraints_again():
    run = Run(None, EvalSettings(every=1), costs=[0.5, 3, 2], limits={"wear": {"limit": 1}})
    run.offers(1)
    assert run.standing.latest["over_limit"] == 0
    run.scorer.conclude(2, lambda: True)
    assert run.scorer.best.updates == 1 and run.scorer.best.over_limit == 1


def test_an_evaluation_under_way_is_awaited_at_the_end_unless_the_run_is_interrupted():
    run = Run(None, EvalSettings(every=1))
    run.done = False
    run.offers(1)
    run.scorer.conclude(2, lambda: False)
    assert not run.played

    run = Run(None, EvalSettings(every=1))
    run.done = False
    run.offers(1)
    run.weights[0] = 20
    run.scorer.conclude(2, lambda: setattr(run, "done", True) or True)
    assert run.standing.latest["eval_return"] == 20 and run.scorer.best.score == 500


@pytest.mark.parametrize("every", [None, 1])
def test_the_final_weights_are_ranked_though_the_run_is_interrupted_after_their_score(every):
    run = Run(None, EvalSettings(every=every), limits={"wear": {"limit": 1}})
    run.trains(4, 40)
    run.offers(1)
    run.weights[0] = 600
    run.evaluation = lambda timeout: run.outcomes if run.outcomes[0].total == 600 else None
    run.scorer.conclude(2, lambda: False)
    assert (run.scorer.best.score, run.scorer.best.updates) == (600, 2)
