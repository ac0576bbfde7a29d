from collections import Counter

import numpy as np
import pytest

from r2d2.data.cutter import cut_episode
from r2d2.data.segment import concatenate
from r2d2.networks.distributions import Distribution
from tests import fragile
from tests.helpers import toy
from tests.parts import batch_from, pipeline, shake
from tests.toys import Counting


def collect(parts, rollouts=8):
    made = [parts.learner.actors.next_rollout(0) for _ in range(rollouts)]
    segments = concatenate([rollout.segments for rollout in made])
    return made, segments, batch_from(parts, segments)


@pytest.mark.parametrize(("burn_in", "stride"), [(0, 6), (4, 6), (7, 2)])
def test_every_field_of_every_segment(burn_in, stride):
    settings = toy(
        "Counting", sequence__burn_in=burn_in, sequence__stride=stride, env__reward_clip=2
    )
    with pipeline(settings, shake) as parts:
        rollouts, segments, batch = collect(parts)
        spec = parts.stager.spec
    steps, trained = batch.sequence, batch.trained.numpy() > 0
    env, episode, t, arrived_by = np.moveaxis(steps.observation["observation"][..., 0], -1, 0)
    action, previous = (
        x["discrete"].numpy()[..., 0] for x in (steps.action, steps.previous_action)
    )
    np.testing.assert_array_equal(steps.first, t == 0)
    np.testing.assert_array_equal(steps.last, t == Counting.length(env, episode))
    np.testing.assert_array_equal(steps.terminal, steps.last & (episode % 2 == 0))
    np.testing.assert_array_equal(steps.reward, np.where(t > 0, np.minimum(t + 0.25, 2), 0))
    np.testing.assert_array_equal(previous, np.where(t > 0, arrived_by - 5, 0))
    np.testing.assert_array_equal(action[:-1][trained] + 5, arrived_by[1:][trained])
    assert len(set(action.ravel())) == 3

    # The trained steps are the steps taken: no filler, and none left out at either end.
    seen = Counter(map(tuple, np.stack([env, episode, t], -1)[:-1][trained].astype(int).tolist()))
    taken = set()
    for index in range(4):
        rows = [(index, e, s) for e in range(60) for s in range(Counting.length(index, e) + 1)]
        taken |= {r for r in rows[: 7 * stride + 6] if r[2] < Counting.length(index, r[1])}
    assert set(seen) == taken
    assert max(seen.values()) == 6 // stride
    assert spec.steps_taken(segments) == len(taken)

    outcomes = [outcome for rollout in rollouts for outcome in rollout.outcomes]
    assert [x.steps for x in outcomes if x.env == 1][:3] == [6, 9, 1]
    for outcome in outcomes:  # Raw sums, though rewards are clipped for learning.
        assert outcome.total == sum(s + 0.25 for s in range(1, outcome.steps + 1))
        assert outcome.info == {"final_step": outcome.steps}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("Counting", {"sequence.burn_in": 0, "actors.runtime": "onnx"}),
        ("Counting", {"sequence.burn_in": 5, "sequence.stride": 3, "network.core": "gru"}),
        ("Counting", {"network.core": "linear", "sequence.burn_in": 3, "actors.runtime": "onnx"}),
        ("Counting", {"network.core": "attention", "network.window": 4, "actors.runtime": "onnx"}),
        ("Counting", {"network.core": "attention", "network.window": 9, "sequence.burn_in": 2}),
        ("Counting", {"env.frame_stack": 3, "network.core": "none"}),
        ("Frames", {"sequence.burn_in": 2, "env.frame_stack": 4, "actors.runtime": "onnx"}),
        (
            "Frames",
            {"env.kwargs": {"side": 24}, "network.torso": "resnet", "actors.runtime": "onnx"},
        ),
    ],
)
def test_the_learner_reproduces_the_actors_outputs(name, changes):
    def restore(state):  # The deep network amplifies a full shake until every action is certain.
        if "resnet" not in changes.values():
            shake(state)

    with pipeline(toy(name) | changes, restore) as parts:
        _, _, batch = collect(parts)
        agent, steps = parts.state.agent, batch.sequence
        outputs, _ = agent.model.unroll(steps, agent.model.burn_in(batch))
        blank, _ = agent.model.unroll(steps, 0 * batch.state)
    log_prob = Distribution(agent.env, outputs["policy"], steps.mask).log_prob(steps.action)
    acted = ~steps.last.numpy()
    np.testing.assert_allclose(log_prob[acted], steps.extras["log_prob"][acted], atol=2e-4)
    assert np.ptp(log_prob[acted]) > 0.01
    # After an episode's end, nothing of the state before it is left.
    after_end = np.cumsum(steps.first, 0) > 0
    np.testing.assert_array_equal(outputs["policy"][after_end], blank["policy"][after_end])
    if agent.model.state_size:
        assert not np.allclose(outputs["policy"][~after_end], blank["policy"][~after_end])


def test_a_logged_episode_gives_the_segments_that_the_actor_gave():
    settings = toy("Frames", log__episodes=True, env__frame_stack=4, sequence__burn_in=2)
    with pipeline(settings | {"sequence.length": 4, "sequence.stride": 2}) as parts:
        rollouts, segments, _ = collect(parts)
        spec = parts.stager.spec
    own = {name: values[segments["stream"] == 1] for name, values in segments.items()}
    episode = next(e for rollout in rollouts for e in rollout.episodes if len(e.rewards) == 6)
    cut = cut_episode(spec, episode.rows(spec.env), 1)
    assert cut["offset"].tolist() == [0, 2]
    for name in spec.row_fields().keys() - spec.recorded.keys():
        np.testing.assert_array_equal(cut[name], own[name][:2], name)


@pytest.mark.parametrize("processes", [False, True])
def test_a_cut_episode_is_truncated_and_no_step_is_invented(processes):
    kwargs = {"folder": fragile.plan("plan", "step-raise-1", "step-raise-2"), "only": 0}
    settings = toy("", env__kwargs=kwargs, env__processes=processes, log__episodes=True)
    settings |= {"env.id": f"{fragile.__file__}:Fragile", "actors.runtime": "onnx"}
    settings["env.mask_key"] = None  # Its trial steps would meet the faults first.
    with pipeline(
        settings | {"actors.envs": 4 - 2 * processes, "sequence.burn_in": 2}, shake
    ) as parts:
        rollouts = []
        while sum((x.segments["stream"] == 0).sum() for x in rollouts) < 3:
            rollouts.append(parts.learner.actors.next_rollout(0))
        segments = concatenate([rollout.segments for rollout in rollouts])
        agent, spec = parts.state.agent, parts.stager.spec
        batch = batch_from(parts, segments)
        outputs, _ = agent.model.unroll(batch.sequence, agent.model.burn_in(batch))
    steps, trained = batch.sequence, batch.trained.numpy() > 0
    t = steps.observation["observation.t"].numpy()[..., 0]
    np.testing.assert_array_equal(trained, t[1:] == t[:-1] + 1)
    np.testing.assert_array_equal(steps.terminal, t == 5)
    assert ((t[:-1] == 2) & ~trained).sum() == 2 and spec.steps_taken(segments) == trained.sum()
    assert {(x.total, x.failed) for r in rollouts for x in r.outcomes} == {(5, False), (2, True)}
    logged = Counter((len(x.rewards), x.terminated) for r in rollouts for x in r.episodes)
    assert logged.pop((2, False)) == 2 and list(logged) == [(5, True)]
    # Each environment's recurrent state stays its own, whichever others act with it.
    log_prob = Distribution(agent.env, outputs["policy"], steps.mask).log_prob(steps.action)
    acted = ~steps.last.numpy()
    np.testing.assert_allclose(log_prob[acted], steps.extras["log_prob"][acted], atol=2e-4)
