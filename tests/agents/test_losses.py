"""Each agent's whole loss, on real segments, against the slow references."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, log_softmax
from scipy.stats import norm

from tests.agents.real_batches import assert_close_on_steps, batch_of, outputs_of, taken
from tests.helpers import raw_toy
from tests.losses.reference import (
    h,
    h_inverse,
    slow_clipped,
    slow_gae,
    slow_lambda,
    slow_n_step,
    slow_retrace,
    slow_vtrace,
)
from tests.parts import loss_of, pipeline, shake


def test_impala():
    with pipeline(
        raw_toy("Counting", sequence__length=12, env__reward_clip=3, agent__clip=0.1)
    ) as parts:
        _, batch = batch_of(parts)
        agent, steps = parts.state.agent, batch.sequence
        shake(parts.state)  # Now the data is off-policy.
        outputs = outputs_of(agent.model, batch)
        loss = loss_of(agent, batch)
    log_probs, value = log_softmax(outputs["policy"], -1)[:-1], outputs["value"][..., 0]
    log_prob = taken(log_probs, steps.action["discrete"].numpy()[:-1])
    ratio = np.exp(log_prob - steps.extras["log_prob"].numpy()[:-1])
    reward = np.minimum(steps.observation["observation"][1:, :, 2, 0] + 0.25, 3)
    last, terminal = steps.last.numpy(), steps.terminal.numpy()
    target, advantage = slow_vtrace(value, reward, last, terminal, ratio, 0.99, decay=0.95)
    entropy = -(np.exp(log_probs) * log_probs).sum(-1)
    advantage /= np.minimum(ratio, 1)
    real = advantage[~last[:-1]]
    advantage = (advantage - real.mean()) / max(real.std(), 1)
    gone_far = np.where(advantage > 0, ratio > 1.1, ratio < 0.9)
    assert 0 < gone_far[~last[:-1]].mean() < 1
    policy_loss = slow_clipped(ratio, advantage, 0.1)
    expected = policy_loss + 0.25 * (target - value[:-1]) ** 2 - 0.01 * entropy
    assert terminal.any() and (last & ~terminal).any() and ratio.min() < 0.9
    np.testing.assert_allclose(
        loss.per_step[~last[:-1]], expected[~last[:-1]], rtol=1e-4, atol=1e-4
    )


@pytest.mark.parametrize(("paper", "widening"), [(False, 0), (False, 0.7), (True, 0)])
def test_r2d2_and_its_first_priorities(paper, widening):
    settings = raw_toy("Counting", agent__name="r2d2", sequence__length=12, sequence__burn_in=3)
    settings["agent.widening"] = widening
    if paper:
        settings |= {"agent.n_steps": 5, "agent.rescale_values": True, "agent.epsilon_period": None}

    def prepare(state):
        shake(state)  # The target network is not shaken.
        if not paper:
            in_units(state.agent, 3, 2)

    with pipeline(settings | {"agent.epsilon": 0.4}, prepare) as parts:
        segments, batch = batch_of(parts)
        agent, steps = parts.state.agent, batch.sequence
        online, target = (outputs_of(model, batch) for model in (agent.model, agent.target))
        loss = loss_of(agent, batch)
        priorities = parts.learner.feed.mixer.stores.first_priorities(segments)
    q, q_target = (
        x["value"] + x["advantage"] - x["advantage"].mean(-1, keepdims=True)
        for x in (online, target)
    )
    last, terminal, reward = steps.last.numpy(), steps.terminal.numpy(), steps.reward.numpy()[1:]

    def error(evaluator):
        best = taken(evaluator, q.argmax(-1)[..., None])
        if paper:
            goal = h(slow_n_step(h_inverse(best), reward, last, terminal, 0.99, 5))
        else:
            goal = (slow_lambda(3 + 2 * best, reward, last, terminal, 0.99, 0.8, 12) - 3) / 2
        action = steps.action["discrete"].numpy()
        goal -= widening * (evaluator.max(-1) - taken(evaluator, action))[:-1]
        return (goal - taken(q, action)[:-1]) * ~last[:-1]

    assert (q.argmax(-1) != q_target.argmax(-1)).any()
    np.testing.assert_allclose(loss.per_step, 0.5 * error(q_target) ** 2, rtol=1e-3, atol=1e-4)
    size = np.abs(error(q))
    expected = 0.9 * size.max(0) + 0.1 * size.sum(0) / (~last[:-1]).sum(0)
    np.testing.assert_allclose(priorities, expected, rtol=1e-3)
    if paper:
        assert agent.context(3)["epsilon"] == pytest.approx([0.4, 0.4**4.5, 0.4**8])
        return
    powers = {envs: [] for envs in (1, 2, 32)}
    for updates in range(100):
        agent.after_update(tf.constant(updates, tf.int64))
        for envs, own in powers.items():
            own += list(np.log(agent.context(envs)["epsilon"]) / np.log(0.4))
    for own in powers.values():  # Any number of environments explores alike.
        assert np.quantile(own, [0, 0.25, 0.5, 1]) == pytest.approx([1, 2.75, 4.5, 8], abs=0.05)


def in_units(agent, mean, deviation):
    agent.value_head.targets.mean.assign([mean])
    agent.value_head.targets.variance.assign([deviation**2])


def test_sac_over_several_steps_and_where_its_gradients_go():
    settings = raw_toy("Steering", agent__name="sac", agent__critic_size=8, sequence__length=12)
    with pipeline(settings, lambda state: shake(state, 0.1)) as parts:
        _, batch = batch_of(parts)
        agent, steps = parts.state.agent, batch.sequence
        in_units(agent, 3, 2)
        online, target = (outputs_of(model, batch) for model in (agent.model, agent.target))
        normal = agent.targets(batch, agent.prepare(batch))["normal"].numpy()
        with tf.GradientTape(persistent=True) as tape:
            loss = loss_of(agent, batch)
            total, critics = (
                x * batch.trained for x in (loss.per_step, loss.metrics["loss/value"])
            )

    def q(networks, features, action):
        x = np.concatenate([features, steps.observation["observation"][..., 0], action], -1)
        found = []
        for network in networks:
            y, weights = x, [weight.numpy().astype(float) for weight in network.weights]
            for kernel, bias in weights[:2], weights[2:4]:
                y = y @ kernel + bias
                y = np.maximum(
                    (y - y.mean(-1)[..., None]) / np.sqrt(y.var(-1) + 1e-5)[..., None], 0
                )
            found.append((y @ weights[4] + weights[5])[..., 0])
        return np.array(found)

    mean, spread = np.split(online["policy"], 2, -1)
    deviation = np.exp(6 * expit(spread + 1.2) - 5)
    action = np.tanh(raw := mean + deviation * normal)
    log_prob = (norm.logpdf(raw, mean, deviation) - np.log(1 - action**2)).sum(-1)
    temperature, (reward, last, terminal) = np.exp(agent.log_temperature.numpy()), facts_of(batch)
    later = 3 + 2 * q(agent.target_critics, target["value"], action).min(0)
    excess = -log_prob + 0.5 * action.shape[-1]
    soft = reward + 0.99 * ~terminal[1:] * temperature * excess[1:]
    goal = (slow_lambda(later, soft, last, terminal, 0.99, 0.5, 12) - 3) / 2
    tried = q(agent.critics, online["value"], steps.action["continuous"].numpy())[:, :-1]
    chosen = 3 + 2 * q(agent.critics, online["value"], action).min(0)
    assert terminal.any() and (last & ~terminal).any()
    assert_close_on_steps(loss.metrics["loss/value"], 0.5 * ((goal - tried) ** 2).sum(0), batch)
    assert_close_on_steps(
        loss.metrics["loss/policy"], (temperature * log_prob - chosen)[:-1], batch
    )
    for weight in agent.model.weights["core/0"], agent.critics[0].weights[0]:
        whole, own = (tape.gradient(x, weight.value).numpy() for x in (total, critics))
        assert own.any()
        np.testing.assert_allclose(whole, own, rtol=1e-5, atol=1e-6)


def test_cloning():
    with pipeline(raw_toy("Counting", agent__name="bc", demos__ratio=0), shake) as parts:
        _, batch = batch_of(parts)
        agent = parts.state.agent
        log_probs = log_softmax(outputs_of(agent.model, batch)["policy"], -1)
        loss = loss_of(agent, batch)
    expected = -taken(log_probs, batch.sequence.action["discrete"].numpy())[:-1]
    np.testing.assert_allclose(loss.per_step, expected, rtol=1e-5, atol=1e-6)


def facts_of(batch):
    steps = batch.sequence
    return steps.reward.numpy()[1:], steps.last.numpy(), steps.terminal.numpy()


def policy_of(logits, batch):
    """The log-probability of each action taken, its ratio to the actor's, and the entropy."""
    log_probs, steps = log_softmax(logits, -1)[:-1], batch.sequence
    log_prob = taken(log_probs, steps.action["discrete"].numpy()[:-1])
    ratio = np.exp(log_prob - steps.extras["log_prob"].numpy()[:-1])
    return log_prob, ratio, -(np.exp(log_probs) * log_probs).sum(-1)


def test_ppo():
    settings = raw_toy("Counting", agent__name="ppo", sequence__length=12, sequence__burn_in=3)
    with pipeline(
        settings | {"agent.value_clip": 0.05, "agent.clip": 0.2, "agent.least_advantage": 0}
    ) as parts:
        _, batch = batch_of(parts)
        agent = parts.state.agent
        state = agent.prepare(batch)
        found = agent.targets(batch, state)
        old = outputs_of(agent.model, batch)["value"][..., 0]
        shake(parts.state)  # As the earlier minibatches would.
        agent.model.weights["head.value/1"].assign([2.0])
        outputs = {
            k: np.array(x, float) for k, x in agent.model.unroll(batch.sequence, state)[0].items()
        }
        loss = agent.loss(batch._replace(targets=found), state)
    advantage, steps = slow_gae(old, *facts_of(batch), 0.99, 0.95), batch.trained.numpy() > 0
    target, value, old = old[:-1] + advantage, outputs["value"][:-1, :, 0], old[:-1]
    advantage = (advantage - advantage[steps].mean()) / advantage[steps].std()
    _, ratio, entropy = policy_of(outputs["policy"], batch)
    near = old + np.clip(value - old, -0.05, 0.05)
    value_loss = 0.5 * np.maximum((target - value) ** 2, (target - near) ** 2)
    assert ratio[steps].min() < 0.8 and ratio[steps].max() > 1.2
    assert (np.abs(target - near) > np.abs(target - value))[steps].any()
    expected = slow_clipped(ratio, advantage, 0.2) + 0.5 * value_loss - 0.01 * entropy
    assert_close_on_steps(loss.per_step, expected, batch)


def test_a2c():
    with pipeline(raw_toy("Counting", agent__name="a2c", sequence__length=12), shake) as parts:
        _, batch = batch_of(parts)
        agent = parts.state.agent
        outputs, loss = outputs_of(agent.model, batch), loss_of(agent, batch)
    value = outputs["value"][..., 0]
    advantage = slow_n_step(value, *facts_of(batch), 0.99, 12) - value[:-1]
    log_prob, _, entropy = policy_of(outputs["policy"], batch)
    expected = -advantage * log_prob + 0.25 * advantage**2 - 0.01 * entropy
    assert_close_on_steps(loss.per_step, expected, batch)


def test_casa_and_where_its_gradient_goes():
    settings = raw_toy("Counting", agent__name="casa", sequence__length=12, agent__temperature=0.5)
    with pipeline(settings) as parts:
        _, batch = batch_of(parts)
        agent = parts.state.agent
        shake(parts.state)
        outputs, weights = outputs_of(agent.model, batch), agent.model.weights
        with tf.GradientTape() as tape:
            loss = loss_of(agent, batch)
            q_loss = loss.metrics["loss/q"] * batch.trained
        biases = [weights[f"head.{name}/1"].value for name in ("value", "advantage")]
        into_value, into_advantage = tape.gradient(q_loss, biases)
    value, raw, action = outputs["value"][..., 0], outputs["advantage"], batch.sequence.action
    chances = np.exp(log_softmax(raw / 0.5, -1))
    q = (value + taken(raw, action["discrete"].numpy()) - (chances * raw).sum(-1))[:-1]
    _, ratio, entropy = policy_of(raw / 0.5, batch)
    reward, last, terminal = facts_of(batch)
    target, _ = slow_vtrace(value, reward, last, terminal, ratio, 0.99)
    advantage = reward + 0.99 * ~terminal[1:] * np.vstack([target[1:], value[-1:]]) - value[:-1]
    q_error = slow_retrace(q, value, reward, last, terminal, np.minimum(ratio, 1), 0.99) - q
    squares = 0.25 * (target - value[:-1]) ** 2 + 0.25 * q_error**2
    expected = slow_clipped(ratio, advantage, 0.2) + squares - 0.01 * entropy
    assert_close_on_steps(loss.per_step, expected, batch)
    # With the policy held still, Q moves with an advantage by "was it taken" less its chance.
    slope = np.eye(3)[action["discrete"][:-1, :, 0]] - chances[:-1]
    assert into_value is None
    np.testing.assert_allclose(into_advantage, -(q_error[..., None] * slope).sum((0, 1)), 1e-3)


def test_naf_its_noise_and_its_target():
    settings = raw_toy(
        "Steering", agent__name="naf", network__skip=False, agent__noise=0.05, agent__polyak=0.25
    )
    settings |= {"sequence.length": 40, "sequence.burn_in": 0, "actors.runtime": "onnx"}
    with pipeline(settings | {"actors.envs": 64}, lambda state: shake(state, 0.1)) as parts:
        _, batch = batch_of(parts)
        agent = parts.state.agent
        online, target = (outputs_of(model, batch) for model in (agent.model, agent.target))
        loss = loss_of(agent, batch)
        before = agent.target.weights["core/0"].numpy()
        agent.after_update(1)
    action, best = batch.sequence.action["continuous"].numpy(), np.tanh(online["best"])
    q = online["value"][..., 0].copy()
    for at in np.ndindex(q.shape):
        a, b, c, d, e, f = online["curvature"][at]
        a, c, f = np.logaddexp(0, [a, c, f])
        lower, gap = np.array([[a, 0, 0], [b, c, 0], [d, e, f]]), action[at] - best[at]
        q[at] -= 0.5 * gap @ lower @ lower.T @ gap
    error = slow_n_step(target["value"][..., 0], *facts_of(batch), 0.99, 1) - q[:-1]
    assert_close_on_steps(loss.per_step, 0.5 * error**2, batch)
    steps, noise = batch.trained.numpy() > 0, action - best
    assert noise[:-1][steps].std() == pytest.approx(0.05, rel=0.1)
    pairs = steps[1:] & steps[:-1]
    together = np.corrcoef(noise[:-2][pairs].ravel(), noise[1:-1][pairs].ravel())[0, 1]
    assert together == pytest.approx(0.85, abs=0.03)
    expected = 0.75 * before + 0.25 * agent.model.weights["core/0"].numpy()
    np.testing.assert_allclose(agent.target.weights["core/0"], expected, atol=1e-6)
