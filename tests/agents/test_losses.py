"""Each agent's whole loss, on real segments, against the slow references."""

import numpy as np
import pytest
from scipy.special import log_softmax

from r2d2.pipeline.split import assemble
from tests.helpers import pipeline, shake, tensors_of, toy
from tests.losses.reference import h, h_inverse, slow_n_step, slow_vtrace


def batch_of(parts):
    actors, state = parts.learner.actors, parts.learner.state
    segments = [actors.next_rollout(0) for _ in range(2)][-1].segments
    return segments, assemble(tensors_of(parts, segments), parts.stager.spec, state.config.env)


def outputs_of(model, batch):
    outputs, _ = model.unroll(batch.sequence, model.burn_in(batch))
    return {name: output.numpy().astype(float) for name, output in outputs.items()}


def taken(values, action):
    return np.take_along_axis(values, action, -1)[..., 0]


def test_impala():
    with pipeline(toy("Counting", sequence__length=12, env__reward_clip=3)) as parts:
        _, batch = batch_of(parts)
        agent, steps = parts.learner.state.agent, batch.sequence
        shake(parts.learner.state)  # Now the data is off-policy.
        outputs = outputs_of(agent.model, batch)
        loss = agent.loss(batch, agent.prepare(batch))
    log_probs, value = log_softmax(outputs["policy"], -1)[:-1], outputs["value"][..., 0]
    log_prob = taken(log_probs, steps.action["discrete"].numpy()[:-1])
    ratio = np.exp(log_prob - steps.extras["log_prob"].numpy()[:-1])
    reward = np.minimum(steps.observation["observation"][1:, :, 2, 0] + 0.25, 3)
    last, terminal = steps.last.numpy(), steps.terminal.numpy()
    target, advantage = slow_vtrace(value, reward, last, terminal, ratio, 0.99)
    entropy = -(np.exp(log_probs) * log_probs).sum(-1)
    expected = -advantage * log_prob + 0.25 * (target - value[:-1]) ** 2 - 0.01 * entropy
    assert terminal.any() and (last & ~terminal).any() and ratio.min() < 0.9
    np.testing.assert_allclose(
        loss.per_step[~last[:-1]], expected[~last[:-1]], rtol=1e-4, atol=1e-4
    )


def test_r2d2_and_its_first_priorities():
    settings = toy("Counting", agent__name="r2d2", sequence__length=12, sequence__burn_in=3)
    with pipeline(settings, shake) as parts:  # The target network is not shaken.
        segments, batch = batch_of(parts)
        agent, steps = parts.learner.state.agent, batch.sequence
        online, target = (outputs_of(model, batch) for model in (agent.model, agent.target))
        loss = agent.loss(batch, agent.prepare(batch))
        priorities = parts.learner.feed.mixer.stores.first_priorities(segments)
    q, q_target = (
        x["value"] + x["advantage"] - x["advantage"].mean(-1, keepdims=True)
        for x in (online, target)
    )
    last, terminal, reward = steps.last.numpy(), steps.terminal.numpy(), steps.reward.numpy()[1:]

    def error(judge):
        bootstrap = h_inverse(taken(judge, q.argmax(-1)[..., None]))
        returns = slow_n_step(bootstrap, reward, last, terminal, 0.99, 5)
        return (h(returns) - taken(q, steps.action["discrete"].numpy())[:-1]) * ~last[:-1]

    assert (q.argmax(-1) != q_target.argmax(-1)).any()
    np.testing.assert_allclose(loss.per_step, 0.5 * error(q_target) ** 2, rtol=1e-3, atol=1e-4)
    size = np.abs(error(q))
    expected = 0.9 * size.max(0) + 0.1 * size.sum(0) / (~last[:-1]).sum(0)
    np.testing.assert_allclose(priorities, expected, rtol=1e-3)
    assert agent.epsilons(3) == pytest.approx([0.4, 0.4**4.5, 0.4**8])


def test_cloning():
    with pipeline(toy("Counting", agent__name="bc", demos__ratio=0), shake) as parts:
        _, batch = batch_of(parts)
        agent = parts.learner.state.agent
        log_probs = log_softmax(outputs_of(agent.model, batch)["policy"], -1)
        loss = agent.loss(batch, agent.prepare(batch))
    expected = -taken(log_probs, batch.sequence.action["discrete"].numpy())[:-1]
    np.testing.assert_allclose(loss.per_step, expected, rtol=1e-5)
