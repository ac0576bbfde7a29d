"""Curiosity and the auxiliary losses, against NumPy loops."""

import numpy as np
import pytest
import tensorflow as tf
from scipy.special import log_softmax

from r2d2.errors import InputError
from r2d2.terms.term import Forward
from tests.agents.real_batches import assert_close_on_steps, batch_of, outputs_of, taken
from tests.helpers import raw_toy
from tests.losses.reference import slow_n_step
from tests.parts import pipeline, shake, tensors_of

LOSSES = ("reward_prediction", "pixel_control", "inverse_dynamics", "reconstruction")


def through(network, *parts):
    first, first_bias, second, second_bias = (weight.numpy() for weight in network.weights)
    return np.maximum(np.concatenate(parts, -1) @ first + first_bias, 0) @ second + second_bias


@pytest.mark.parametrize("kind", ["error", "disagreement"])
def test_curiosity(kind):
    settings = raw_toy("Counting", curiosity__kind=kind, curiosity__scale=0.5, sequence__length=12)
    with pipeline(settings, shake) as parts:
        segments, batch = batch_of(parts)
        curiosity, objective = parts.state.terms["curiosity"], parts.step.stages.objective
        loss, _, moments = curiosity.loss(batch, None)
        assert not np.any(curiosity.reward(batch))
        curiosity.absorb(moments)
        work = objective.prepare(tensors_of(parts, segments))
        sums = objective.differentiate(work).sums
        features = outputs_of(curiosity.encoder, batch)["features"]
        agent, bonus = parts.state.agent, work.tensors["reward/curiosity"]
        rewarded = agent.loss(
            batch._replace(reward=batch.reward + bonus, targets=work.targets), work.states
        )
    features /= np.sqrt((features**2).mean(-1, keepdims=True))
    action, steps = batch.sequence.action["discrete"].numpy()[:-1], batch.trained.numpy() > 0
    guesses = [through(x, features[:-1], np.eye(3)[action[..., 0]]) for x in curiosity.forward]
    error = np.mean([(guess - features[1:]) ** 2 for guess in guesses], 0).mean(-1)
    surprise = error if kind == "error" else np.var(guesses, 0).mean(-1)
    logits = through(curiosity.inverse, features[:-1], features[1:])
    assert len(guesses) == (1 if kind == "error" else 5)
    assert_close_on_steps(loss, error - taken(log_softmax(logits, -1), action), batch)
    expected = 0.5 * (surprise - surprise[steps].mean()) / surprise[steps].std()
    assert_close_on_steps(bonus, expected, batch)
    assert sums["loss/total"].numpy() == pytest.approx(
        (rewarded.per_step + loss)[steps].numpy().sum(), 1e-4
    )


def test_the_auxiliary_losses_and_that_each_trains_the_agents_torso():
    weights = {f"auxiliary.{name}": 1 + place for place, name in enumerate(LOSSES)}
    settings = raw_toy("Frames", env__kwargs={"side": 24}, auxiliary__cells=2, network__torso="mlp")
    with pipeline(settings | weights, lambda state: shake(state, 0.05)) as parts:
        _, batch = batch_of(parts)
        reward = np.random.default_rng(0).integers(-1, 2, batch.sequence.reward.shape)
        steps = batch.sequence._replace(reward=tf.constant(3 * reward, tf.float32))
        batch, state = batch._replace(sequence=steps), parts.state
        with tf.GradientTape(persistent=True) as tape, state.agent.model.training() as record:
            state.agent.model.unroll(steps, batch.state)
            total, losses, _ = state.terms["auxiliary"].loss(
                batch, Forward(None, {"model": record})
            )
    torso, core = (record.outputs[0][name].numpy() for name in ("encoder", "core"))
    heads, action = state.terms["auxiliary"].heads, steps.action["discrete"].numpy()
    image = steps.observation["observation"].numpy()[..., 0] / 255

    def cells(images):
        return images.reshape(*images.shape[:2], 2, 12, 2, 12).mean((3, 5)).reshape(-1, 4, 4)

    signs = through(heads["reward_prediction"], core[:-1], np.eye(3)[action[:-1, :, 0]])
    told = through(heads["inverse_dynamics"], torso[:-1], torso[1:])
    dueling = through(heads["pixel_control"], core).reshape(7, 4, 4, 4)
    q = dueling[..., :1] + dueling[..., 1:] - dueling[..., 1:].mean(-1, keepdims=True)
    change, ends = cells(np.abs(image[1:] - image[:-1])), (steps.last, steps.terminal)
    errors = [
        slow_n_step(q[:, :, cell].max(-1), change[..., cell], *map(np.array, ends), 0.9, 6)
        - taken(q[:, :, cell], action)[:-1]
        for cell in range(4)
    ]
    expected = [
        -taken(log_softmax(signs, -1), reward[1:, :, None] + 1),
        0.5 * np.mean(np.square(errors), 0),
        -taken(log_softmax(told, -1), action[:-1]),
        ((through(heads["reconstruction"], core) - cells(image)) ** 2).mean(-1)[:-1],
    ]
    for name, wanted in zip(LOSSES, expected, strict=True):
        loss = losses[name]
        assert_close_on_steps(loss, wanted, batch)
        assert np.any(tape.gradient(loss, state.agent.model.weights["vectors/0"].value))
    assert_close_on_steps(total, np.tensordot([1, 2, 3, 4], expected, 1), batch)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        (raw_toy("Counting", auxiliary__pixel_control=1), "needs an image"),
        (raw_toy("Counting", agent__name="naf"), "naf needs"),
        (raw_toy("Steering", agent__name="casa"), "casa needs"),
        (
            raw_toy("Counting", agent__name="r2d2", filter__max_kl=1, network__core="none"),
            "needs the log-probabilities",
        ),
        (raw_toy("Counting", agent__name="a2c", mix__fresh=0.5), "lockstep=false"),
        (raw_toy("Counting", learner__minibatches=5), "some would be empty"),
    ],
)
def test_what_does_not_fit_is_refused(settings, words):
    with pytest.raises(InputError, match=words), pipeline(settings) as parts:
        parts.learner.trainer.trace()


def test_curiosity_pays_for_an_observation_once_in_an_episode():
    with pipeline(raw_toy("Counting", curiosity__kind="error", network__core="none")) as parts:
        _, batch = batch_of(parts)
        shown = np.tile(np.float32([1, 2, 1, 3, 1, 2, 2])[:, None, None, None], [1, 4, 4, 1])
        first = tf.constant(np.tile(np.arange(7)[:, None] == 4, 4))
        steps = batch.sequence._replace(
            observation={"observation": tf.constant(shown)}, first=first
        )
        shake(parts.state)
        surprise = parts.state.terms["curiosity"].predict(batch._replace(sequence=steps)).surprise_t
    assert (surprise.numpy().T > 0).tolist() == [[True, False, True, True, True, False]] * 4
