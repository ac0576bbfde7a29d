import numpy as np
import pytest

from r2d2.data.batch import Loss
from r2d2.learner.transfer import transfer
from r2d2.pipeline.mixer import Mixed
from r2d2.terms.term import Forward
from tests.agents.real_batches import assert_close_on_steps, batch_of, outputs_of
from tests.agents.test_losses import facts_of, policy_of
from tests.helpers import raw_toy, toy
from tests.losses.reference import slow_vtrace
from tests.parts import batch_from, loss_of, pipeline, shake


def test_values_change_only_their_level_as_their_units_follow_the_targets():
    settings = raw_toy("Counting", env__reward_scale=50, optimizer__learning_rate=0)
    with pipeline(settings | {"agent.normalize_advantages": False}, shake) as parts:
        (segments, batch), agent = batch_of(parts), parts.state.agent
        value = outputs_of(agent.model, batch)["value"][..., 0]
        parts.stager.stage(Mixed.of(segments))
        parts.step()
        outputs, loss = outputs_of(agent.model, batch), loss_of(agent, batch)
        saved = parts.state.save()
    log_prob, ratio, entropy = policy_of(outputs["policy"], batch)
    decay, steps = agent.settings.trace_decay, batch.trained.numpy() > 0
    target, _ = slow_vtrace(value, *facts_of(batch), ratio, 0.99, decay=decay)
    mean, deviation = target[steps].mean(), target[steps].std()
    assert deviation > 10
    value += 0.5 * (target - value[:-1])[steps].mean()
    target, advantage = slow_vtrace(value, *facts_of(batch), ratio, 0.99, decay=decay)
    np.testing.assert_allclose(outputs["value"][..., 0] * deviation + mean, value, atol=1e-2)
    expected = -advantage / deviation * log_prob + 0.25 * ((target - value[:-1]) / deviation) ** 2
    assert_close_on_steps(loss.per_step, expected - agent.settings.entropy_cost * entropy, batch)

    with pipeline(settings, lambda state: transfer(state, saved, agent.env, [])) as parts:
        assert parts.state.agent.value_head.deviation.numpy()[0] / deviation == pytest.approx(
            1, 1e-3
        )


def test_images_are_centred_by_pixel_and_share_one_scale():
    settings = toy("Frames", env__normalize_images=True, network__core="none")
    with pipeline(settings) as parts:
        (segments, batch), model = batch_of(parts), parts.state.agent.model
        parts.stager.stage(Mixed.of(segments))
        parts.step()
        (leaf,) = model.read.images
        raw, seen = (
            model.read.raw(batch.sequence, leaf).numpy(),
            model.read(batch.sequence)["observation"],
        )
    centred = raw - raw.mean(0)
    np.testing.assert_allclose(seen, centred / centred.std(), atol=1e-3)


def test_the_level_of_values_settles_although_its_statistics_come_late():
    """As they do from six asynchronous learners."""
    with pipeline(raw_toy("Counting", network__core="none")) as parts:
        agent, term, late = parts.state.agent, parts.state.terms["value_scale"], []
        batch = batch_from(parts, parts.learner.actors.next_rollout(0).segments)
        for _ in range(60):
            value_t = agent.unroll(batch, batch.state).value[:-1]
            moments = agent.value_head.moments(0 * value_t + 7, value_t, batch)
            loss = Loss(value_t, value_t, {}, value_moments=moments)
            late.append(term.loss(batch, Forward(loss, {})).statistics)
            if len(late) > 5:
                term.absorb(late.pop(0))
        assert np.mean(value_t[batch.trained > 0]) == pytest.approx(7, abs=0.01)
