import numpy as np

from r2d2.config.settings import EvalSettings, LogSettings, StopSettings
from r2d2.envs.batch import Outcome
from r2d2.learner.evaluations import Evaluations
from r2d2.learner.progress import Progress, Vote


def test_a_score_needs_a_full_window_of_the_newest_episodes():
    progress = Progress(StopSettings(score=10), LogSettings(window=4), EvalSettings(), "env_steps")
    reasons = []
    for episodes, total in (2, 100), (2, -100), (3, 30), (1, 10):
        progress.add(Vote(1, 5, episodes, total, 0, 0, 0))
        reasons.append(progress.limit_reached())
    assert reasons == [None, None, None, "stop.score"]
    assert progress.train_return == 10 and progress.counts["episodes"] == 8


def test_a_score_by_old_weights_must_be_confirmed_by_the_current_ones():
    class Actors:
        done = False

        def begin_evaluation(self, weights, seed):
            self.score = weights[0]

        def evaluation(self, timeout):
            return [Outcome(0, self.score, 1, {})] if self.done else None

    actors, weights = Actors(), np.array([500.0])
    evaluations = Evaluations(EvalSettings(every=10), 400, 0, actors, weights.copy, 0)
    assert evaluations.poll(10) is None
    weights[0], actors.done = 20, True  # Training made it worse meanwhile.
    assert evaluations.poll(15) is None and evaluations.confirming
    assert evaluations.poll(15)[0].total == 20 and not evaluations.confirming
