import numpy as np
import pytest

from r2d2.actor.roster import spread
from tests.helpers import toy
from tests.parts import pipeline


@pytest.mark.parametrize(
    ("some", "expected"),
    [
        ([[0], [1]], [[2], [6]]),  # Alone, both would explore most.
        ([[2, 6], [3, 7]], [[1, 5], [3, 7]]),
        ([[0, 2, 4, 6], [1, 3, 5, 7]], [[0, 2, 4, 6], [1, 3, 5, 7]]),
    ],
)
def test_the_environments_that_are_left_stand_evenly_among_all(some, expected):
    assert [own.tolist() for own in spread(some, range(8))] == expected


def test_an_actor_explores_as_the_places_that_it_is_given():
    with pipeline(toy("Counting", agent__name="r2d2", network__core="none")) as parts:
        actors, newest = parts.learner.actors, parts.learner.publisher.snapshot(1)
        actors._actor.places = np.array([3, 3, 0, 1])
        actors.publish(newest._replace(context={"epsilon": np.array([0, 0.25, 0.5, 1])}), True)
        explored = actors.next_rollout(0).segments["context.epsilon"][:, -1]
        assert explored.tolist() == [1, 1, 0, 0.25]
