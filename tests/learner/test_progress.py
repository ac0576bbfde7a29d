import numpy as np

from r2d2.config.load import load_config
from r2d2.config.supervision import EvalSettings, LogSettings, StopSettings
from r2d2.envs.streams import Outcome
from r2d2.loop.evaluations import Evaluations, Scored, Scoring
from r2d2.loop.progress import Progress, Vote
from tests.helpers import toy


class Actors:
    """A policy scores its one weight."""

    done, seeds = True, ()

    def begin_evaluation(self, weights, seed, episodes, rivals):
        self.outcomes, self.seeds = [Outcome(0, weights[0], 1, {})] * episodes, (*self.seeds, seed)

    def evaluation(self, timeout):
        return self.outcomes if self.done else None


def parts(goal, settings):
    actors, weights = Actors(), np.array([500.0])
    progress = Progress(
        StopSettings(score=goal), LogSettings(window=4), bool(settings.every), "env_steps"
    )
    return (
        actors,
        weights,
        progress,
        Evaluations(Scoring(settings, goal, 4), 0, actors, weights.copy, progress),
    )


def test_a_score_needs_a_full_window_of_the_newest_episodes_and_alone_stops_nothing():
    progress, scores = parts(10, EvalSettings())[2], []
    for episodes, total in (2, 100), (2, -100), (3, 30), (1, 10):
        progress.add(Vote(1, 5, episodes, total, 0, 0, 0))
        scores.append(progress.score)
    assert scores == [None, 0, -14, 10] and progress.limit_reached() is None
    progress.add(Vote(1, 0, 0, 0, 0, 0, 0, evaluated=1, eval_return=11, confirmed=1))
    assert progress.limit_reached() == "stop.score"


def test_a_score_by_old_weights_must_be_confirmed_by_the_current_ones_on_new_episodes():
    actors, weights, _, evaluations = parts(400, EvalSettings(every=10, seed=3))
    actors.done = False
    assert evaluations.poll(10) is None
    weights[0], actors.done = 20, True  # Training made it worse meanwhile.
    first = evaluations.poll(15)
    assert (first.score, first.updates, first.confirmed) == (500, 10, False)
    assert evaluations.confirming
    second = evaluations.poll(15)
    assert (second.score, second.confirmed, evaluations.confirming) == (20, False, False)
    assert actors.seeds[0] == 3 != actors.seeds[1]


def test_a_lucky_training_return_is_not_believed_twice():
    _, weights, progress, evaluations = parts(400, EvalSettings(episodes=2))
    weights[0] = 20
    progress.add(Vote(1, 5, 4, 2000, 0, 0, 0))
    result = evaluations.poll(1)
    assert not result.confirmed and len(result.outcomes) == 4
    weights[0] = 450
    assert evaluations.poll(2) is None
    progress.add(Vote(1, 5, 4, 2000, 0, 0, 0))
    assert evaluations.poll(3).confirmed


def test_after_a_resume_the_evaluated_best_is_not_beaten_by_a_training_return():
    actors, weights, progress, _ = parts(None, EvalSettings())
    old = Scored(600, "eval_return", 1, progress.measure, False, np.array([600.0]))
    scoring = Scoring(EvalSettings(), None, 4)
    evaluations = Evaluations(scoring, 0, actors, weights.copy, progress, old)
    progress.add(Vote(1, 5, 4, 4000, 0, 0, 0))
    evaluations.observe([], 2)
    assert evaluations.best.score == 1000
    assert evaluations.conclude(3, lambda: True).score == 500
    assert evaluations.best.weights == [600]


def test_the_best_of_many_evaluations_must_keep_its_limits_again():
    class Noisy(Actors):
        def begin_evaluation(self, weights, seed, episodes, rivals):
            self.outcomes = [Outcome(0, weights[0], 1, {}, signals={"wear": next(costs)})]

    _, weights, progress, _ = parts(None, settings := EvalSettings(every=1))
    costs, limits = iter([0.5, 3, 2]), load_config(toy("Paid", constraints__wear__limit=1))
    scoring = Scoring(settings, None, 4, limits=limits.constraints)
    evaluations = Evaluations(scoring, 0, Noisy(), weights.copy, progress)
    assert not evaluations.poll(1).over_limit
    evaluations.conclude(2, lambda: True)
    assert evaluations.best.updates == 1 and evaluations.best.over_limit == 1
