"""A time limit is no termination, in values that were really learned."""

import numpy as np
import pytest

from r2d2.config.environment import EnvSettings
from r2d2.pipeline.split import to_batch
from tests.helpers import toy
from tests.parts import pipeline, tensors_of

pytestmark = pytest.mark.slow


def learned_values(agent, **kwargs):
    settings = toy(
        "Constant",
        env__kwargs=kwargs,
        agent__name=agent,
        agent__discount=0.9,
        network__core="none",
        network__previous_action=False,
        network__previous_reward=False,
        optimizer__learning_rate=0.02,
    )
    if agent == "r2d2":
        settings |= {"agent.rescale_values": False, "agent.target_every": 5, "replay.alpha": 0}
    with pipeline(settings) as parts:
        learner = parts.learner
        while parts.state.updates < 300:
            if learner.feed.next(0).staged:
                parts.step()
        tensors = tensors_of(parts, learner.actors.next_rollout(0).segments)
        batch = to_batch(tensors, parts.stager.spec, EnvSettings())
        own = parts.state.agent
        output = own.model.unroll(batch.sequence, batch.state)[0]["value"]
        values = own.value_head.value(output).numpy()
    first = batch.sequence.first.numpy()
    return values[first].mean(), values[~first].mean()


@pytest.mark.parametrize("agent", ["impala", "r2d2"])
def test_truncation_bootstraps_and_termination_does_not(agent):
    np.testing.assert_allclose(learned_values(agent), 10, atol=0.3)
    assert max(learned_values(agent, terminate=True)) < 3.5


def test_the_bootstrap_is_from_the_final_observation_and_not_the_reset():
    np.testing.assert_allclose(learned_values("impala", marked=True), [9, 10], atol=0.2)
