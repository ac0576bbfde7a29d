"""Relabelled goals, against the simulator and the network run slowly on each copy."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.actor import hindsight
from r2d2.data.segment import concatenate, played
from tests.agents.real_batches import outputs_of, taken
from tests.helpers import ROOT, raw_toy, toy
from tests.parts import batch_from, loss_of, pipeline, shake
from tests.problems import Line
from tests.run_folders import records

GOALS = {"env.id": f"{ROOT}/tests/problems.py:Line", "agent.name": "r2d2", "sequence.burn_in": 0}


def gathered(parts, rollouts=60):
    segments = concatenate([parts.learner.actors.next_rollout(0).segments for _ in range(rollouts)])
    return segments, {name: x[~played(segments)] for name, x in segments.items()}


def episodes_in(copies):
    for stream in np.unique(copies["stream"]):
        own = copies["stream"] == stream
        rows = {k: np.concatenate(x[own, 1:-1]) for k, x in copies.items() if x.shape[1:2] == (8,)}
        for start, end in itertools.pairwise(rows["first"].nonzero()[0]):
            yield {name: x[start:end] for name, x in rows.items()}


def named(name, **kwargs):
    return {"env.id": f"tests.problems:{name}", "env.kwargs": kwargs}


@pytest.mark.parametrize(
    ("kwargs", "changes"),
    [
        ({}, {"env.processes": True}),
        ({"stops": False}, {}),
        ({"pit": -2}, {}),
        ({}, {"env.observation_keys": ["observation", "desired_goal"]}),
        ({}, {"env.tasks": {"one": {}, "other": {"id": "tests.problems:Batches"}}}),
        ({"stops": False}, named("Moving")),
        ({}, named("Batches")),
        ({}, named("remote_walkers")),
        *(({}, named("walkers", mode=mode)) for mode in ("NextStep", "SameStep", "Disabled")),
    ],
)
def test_each_copy_is_what_the_simulator_gives_for_that_goal(kwargs, changes):
    settings = raw_toy("", env__kwargs=kwargs) | GOALS | changes
    with pipeline(settings) as parts:
        gathered(parts, 10)  # Until it has seen whether a goal ends an episode.
        segments, copies = gathered(parts)
        spec = parts.stager.spec
    assert 0.7 < 1 - played(segments).mean() < 0.9
    assert spec.steps_taken(copies) == 0 == spec.rewards_paid(copies).steps
    episodes = list(episodes_in(copies))
    for rows in episodes:
        (env := Line(**kwargs)).reset()
        (env.goal,) = np.unique(rows["observation.desired_goal"])
        results = [env.step(action) for action in rows["action.discrete"][:-1, 0]]
        assert [x[1] for x in results] == rows["reward"][1:].tolist()
        assert [x[2] for x in results] == rows["terminal"][1:].tolist()
        assert env.place == env.goal and rows["last"].tolist() == [0] * len(results) + [1]
    assert len(episodes) > 100


def test_stored_states_are_of_the_new_goal_and_returns_take_one_step():
    with pipeline(raw_toy("") | GOALS, shake) as parts:
        _, copies = gathered(parts, 20)
        own = {name: x[copies["stream"] == copies["stream"][0]] for name, x in copies.items()}
        batch, agent = batch_from(parts, own), parts.state.agent
        steps = batch.sequence
        trained = type(steps)(*(_without_last(x) for x in steps))
        states = agent.model.unroll(trained, batch.state)[1].numpy()
        online, target = (outputs_of(model, batch) for model in (agent.model, agent.target))
        error = loss_of(agent, batch).error.numpy()
    np.testing.assert_allclose(states[:-1], own["state"][1:], atol=1e-5)
    q, later = (
        x["value"] + x["advantage"] - x["advantage"].mean(-1, keepdims=True)
        for x in (online, target)
    )
    goal = batch.reward + 0.99 * batch.continues * taken(later, q.argmax(-1)[..., None])[1:]
    expected = batch.trained * (goal - taken(q, steps.action["discrete"].numpy())[:-1])
    np.testing.assert_allclose(error, expected, atol=1e-4)


def _without_last(x):
    if isinstance(x, dict):
        return {name: own[:-1] for name, own in x.items()}
    return x[:-1] if x.shape[0] > 1 else x


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"env.kwargs.bonus": 1}, "where `step` paid"),
        (named("OwnGoal"), "the same whatever goal"),
        (named("OwnEnd"), "`compute_terminated` says the same"),
        ({"env.tasks": {"one": {"id": "tests.problems:Unpaid"}, "other": {}}}, "one of the tasks"),
        ({"env.action_repeat": 2}, "pays for one step"),
        ({"env.observation_keys": ["observation"]}, "not shown desired_goal"),
        ({"env.tasks": {"one": {}, "other": {"kwargs": {"bonus": 1}}}}, "where `step` paid"),
        (named("Throttle") | {"goals.relabel": 4}, "a simulator with `compute_reward`"),
    ],
)
def test_what_cannot_be_relabelled_is_refused_before_the_run(changes, cause):
    with pytest.raises(r2d2.InputError, match=rf"{cause}.*et goals\.relabel=0"):
        r2d2.train(toy("") | GOALS | changes, run_dir="run")
    assert not Path("run").exists()


def test_an_episode_that_never_ends_is_relabelled_a_stretch_at_a_time(monkeypatch):
    monkeypatch.setattr(hindsight, "_LONGEST", 20)
    with pipeline(raw_toy("") | GOALS | named("Endless", stops=False)) as parts:
        segments, copies = gathered(parts)
    episodes = list(episodes_in(copies))
    assert 0.7 < 1 - played(segments).mean() < 0.9 and len(episodes) > 30
    for rows in episodes:
        missed = rows["observation.achieved_goal"] != rows["observation.desired_goal"]
        assert rows["reward"][1:].tolist() == (-1 / 8 - missed[1:, 0]).tolist() and not missed[-1]


def test_none_are_made_if_it_is_off():
    with pipeline(raw_toy("") | GOALS | {"goals.relabel": 0}) as parts:
        assert played(gathered(parts, 10)[0]).all()


def test_the_replay_ratio_is_of_real_steps():
    with pipeline(raw_toy("") | GOALS) as parts:
        mixer, feed = parts.learner.feed.mixer, parts.learner.feed
        steps = sum(feed.next(0).env_steps for _ in range(100))
    # A segment of six rows has about five steps, and fewer where episodes are short.
    assert 4 <= mixer.made["segments"] * 6 / steps < 6


@pytest.mark.slow
def test_a_resume_has_the_relabelled_steps(capsys):
    r2d2.train(toy("", network__core="none", stop__updates=10) | GOALS, run_dir="run")
    before = records("run")[-1]
    assert r2d2.train(None, ["stop.updates=12"], "run")["updates"] == 12
    assert f"Replay is back with {before['replay/steps']:,.0f} steps" in capsys.readouterr().err
    assert before["replay/steps"] > 3 * before["env_steps"]
