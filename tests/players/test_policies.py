"""Each of several policies computes on its own segments alone."""

import numpy as np
import pytest

from r2d2.pipeline.mixer import Mixed
from tests.helpers import toy
from tests.parts import pipeline


@pytest.mark.slow
def test_each_segment_is_trained_once_by_its_policy_however_the_batch_is_divided():
    settings = toy("", env__id="tests.kinds:Parallel", network__core="none", agent__name="r2d2")
    with pipeline(settings | {"players.policies": {"a": "a", "b": "b"}}) as parts:
        trainer, policies = parts.learner.trainer, parts.learner.policies
        pool = [parts.learner.actors.next_rollout(0).segments for _ in range(2)]
        pool = {name: np.concatenate([own[name] for own in pool]) for name in pool[0]}
        a, b = ((pool["policy"][:, -1] == index).nonzero()[0] for index in range(2))
        assert [own.stager.batch_size for own in trainer.stages.values()] == [2, 2]
        for number, places in enumerate([[*a[:4]], [b[0], *a[:3]]], 1):
            segments, before = {name: x[places] for name, x in pool.items()}, policies["b"].save()
            trainer.stage(Mixed.of(segments))
            result = trainer.launch().result()
            assert result.counts["trained_steps"] == trainer.spec.steps_taken(
                segments | {"offset": np.zeros(4)}
            )
            assert result.priorities.all() and len(result.by_policy) == number
            moved = any(
                (x != before[k]).any() for k, x in policies["b"].save().items() if "weights" in k
            )
            assert moved == (number == 2) and [x.updates for x in policies.values()] == [number] * 2
