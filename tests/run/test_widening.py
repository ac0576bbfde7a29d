"""A run whose batch, passes and environments change with the steps that it has taken."""

import math
import threading
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import r2d2
from r2d2.actor.actor import make_actor
from r2d2.actor.assignment import Assignment
from r2d2.actor.local import LocalActors
from r2d2.config import layers, yaml_reader
from r2d2.config.load import load_config
from r2d2.config.supervision import StopSettings
from r2d2.config.widening import shapes
from r2d2.data.segment import concatenate
from r2d2.devices import machine
from r2d2.learner.trainer import Trainer
from r2d2.loop.progress import Progress, Vote
from r2d2.pipeline.rollout import Width
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import make_plan
from r2d2.run.assembly.widening import coming_shapes
from r2d2.run.start.inherit import continued
from r2d2.storage.run_folder import RunFolder
from tests import numbered
from tests.helpers import ROOT, toy
from tests.parts import pipeline, segment_spec
from tests.run_folders import arrays_of, records

WIDENING = {
    "learner.widen_at": [200, 600],
    "learner.batch_size": [4, 8, 16],
    "learner.epochs": [2, 1],
    "learner.minibatches": [1, 2],
    "actors.envs": None,
    "actors.total_envs": [4, 8, 16],
    "log.every_seconds": 0,
    "eval.at_end": False,
}


def batches(run):
    return [x["schedule/learner.batch_size"] for x in records(run)]


@pytest.fixture(scope="module")
def policy():
    with pipeline(toy("", env__id="tests.numbered:Numbered")) as parts:
        newest = parts.learner.publisher.snapshot(0)
        return SimpleNamespace(graph=parts.graph, spec=parts.learner.trainer.spec, newest=newest)


def acting(policy, name, **kwargs):
    settings = {"env.id": f"tests.numbered:{name}", "env.kwargs": kwargs, "env.processes": False}
    settings |= {"agent.name": "impala", "env.max_failures": 1}
    actor = make_actor(
        Assignment(load_config(settings).env, range(4), 0, serial=True, stagger=True)
    )
    actor.start(policy.graph, policy.spec)
    actor.adopt(policy.newest)
    return actor


@pytest.mark.parametrize(
    ("name", "kwargs"), [("Numbered", {}), ("batch", {}), ("batch", {"mode": "SameStep"})]
)
def test_each_step_before_a_change_is_in_exactly_one_segment(policy, name, kwargs):
    actor = acting(policy, name, **kwargs)
    numbered.taken.clear()
    rollouts = [actor.rollout() for _ in range(3)]
    before = list(numbered.taken)
    actor = actor.at_width(Width(1, 4))
    rollouts += [actor.rollout() for _ in range(3)]
    actor.close()
    segments, lead = concatenate([x.segments for x in rollouts]), policy.spec.lead
    steps = (segments["valid"] & ~segments["last"])[:, lead:-1] & ~segments["first"][:, lead + 1 :]
    trained = segments["observation"][:, lead:-1, 0][steps].tolist()
    assert len(before) > 50 and set(before) <= set(trained) <= set(numbered.taken)
    assert len(trained) == len(set(trained)) == policy.spec.steps_taken(segments)
    assert len(set(segments["stream"])) == 4 + 16


@pytest.mark.parametrize("name", ["Indexed", "Large", "Served", "fixed_batch", "licensed"])
def test_simulators_that_hold_something_stay_as_many(policy, name, monkeypatch, capsys):
    monkeypatch.setattr(machine, "memory", lambda: machine.cores() * 2**30)
    others = len(numbered.Numbered.open)
    licensed = name == "licensed"
    actor = acting(policy, "Numbered", most=others + 9) if licensed else acting(policy, name)
    actor.rollout()
    assert actor.at_width(Width(1, 4)) is actor
    assert len(actor.rollout().segments["stream"]) == 4 == len(numbered.Numbered.open) - others
    assert ("keeps its 4 environments" in capsys.readouterr().err) == licensed
    actor.close()


def test_the_first_returns_after_a_change_are_not_only_those_of_short_episodes(policy):
    actor = acting(policy, "Timed", share=0.3)
    actor._assignment = replace(actor._assignment, stagger=False)
    for _ in range(40):
        actor.rollout()
    actor = actor.at_width(Width(1, 32))
    told = [[x.total for x in actor.rollout().outcomes] for _ in range(15)]
    actor.close()
    assert np.mean(next(filter(None, told))) > 30  # All episodes average 43, and short ones 3.


def test_episodes_of_one_length_are_out_of_step_from_the_change_on(policy):
    actor = acting(policy, "Timed", share=0)
    for _ in range(12):
        actor.rollout()
    actor = actor.at_width(Width(1, 8))
    begun = [actor.rollout().segments["first"][:, 2:].sum() for _ in range(10)]
    actor.close()
    assert sum(begun) >= 25 and max(begun) <= 8  # Of 32.


def test_a_stage_whose_batch_is_too_large_or_past_the_limit_is_left_out():
    def sizes(side, clock=0, **changes):
        config = load_config({"env.id": "a", "agent.name": "ppo", "stop.env_steps": 1e7} | changes)
        env = segment_spec(image=True).env
        leaf = type(env.observations[0])((), "box", (side, side), "uint8", (0,), (255,))
        env = type(env)((leaf,), env.actions, None, 1)
        plan = make_plan(config, Group(), "CPU:0")
        return [x.batch_size for x in coming_shapes(config, plan, Group(), env, clock)]

    assert (sizes(84), sizes(200), sizes(400)) == ([32, 128, 512], [32, 128], [32])
    assert sizes(84, 2 * 10**6) == [128, 512] and sizes(200, 10**7) == [128]
    assert sizes(84, **{"stop.env_steps": 3e6}) == [32, 128]


@pytest.mark.slow
def test_limits_and_a_resume_across_a_widening_change_no_bit(monkeypatch):
    """A resume plays new episodes, so the resumed run is given the other's rollouts."""
    settings = toy("CartPole-v1", network__core="none") | WIDENING
    rollouts, make, rehearse, threads = [], LocalActors.next_rollout, Trainer.rehearsed, set()

    def kept(self, timeout):
        rollouts.append(make(self, timeout))
        return rollouts[-1]

    def noted(self):
        threads.add(threading.current_thread())
        return rehearse(self)

    monkeypatch.setattr(Trainer, "rehearsed", noted)
    monkeypatch.setattr(LocalActors, "next_rollout", kept)
    whole = r2d2.train(settings | {"stop.env_steps": 10**8, "stop.updates": 24}, run_dir="whole")
    assert threads and threading.current_thread() not in threads
    assert [len(x.segments["stream"]) for x in rollouts] == batches("whole")[:24]
    assert sorted(set(batches("whole"))) == [4, 8, 16]
    last = records("whole")[-1]
    fallen = math.sqrt(1 + last["env_steps"] / 2 / 100_000)  # Its minibatch has doubled.
    assert last["schedule/optimizer.learning_rate"] == pytest.approx(2e-3 / fallen, rel=1e-5)

    monkeypatch.setattr(LocalActors, "next_rollout", lambda self, timeout: rollouts.pop(0))
    r2d2.train(settings | {"stop.env_steps": 300}, run_dir="parts")
    parts = r2d2.train(None, {"stop.env_steps": whole["env_steps"]}, "parts")
    assert parts["env_steps"] == whole["env_steps"] and parts["updates"] == 24
    np.testing.assert_equal(arrays_of("parts"), arrays_of("whole"))


@pytest.mark.slow
def test_a_game_with_tasks_and_two_policies_widens_with_batches_made_in_advance():
    settings = toy("", network__core="none", stop__env_steps=1500) | WIDENING
    settings |= {"env.id": f"{ROOT}/tests/games.py:Signal", "env.tasks": {"a": {}, "b": {}}}
    settings |= {"players.policies": {"speaker": "s*", "listener": "l*"}, "learner.epochs": 1}
    settings |= {"learner.widen_at": [200], "learner.batch_size": [4, 16], "learner.minibatches": 1}
    settings |= {"actors.count": 2, "actors.runtime": "onnx", "learner.prefetch": 2}
    summary = r2d2.train(settings | {"actors.total_envs": [4, 16]}, run_dir="a")
    assert summary["trained_steps"] == summary["env_steps"] and not summary["actor_restarts"]
    assert (batches("a")[0], batches("a")[-1]) == (4, 16)
    assert {"policies/speaker/loss/total", "episode/tasks/b/return"} <= records("a")[-2].keys()


@pytest.mark.cluster
def test_asynchronous_learners_widen():
    settings = toy("CartPole-v1", network__core="none", stop__env_steps=2000) | WIDENING
    settings |= {"learner.mode": "async", "learner.count": 1, "learner.epochs": 1}
    summary = r2d2.train(settings, run_dir="a")
    assert summary["trained_steps"] >= 0.9 * summary["env_steps"]
    assert sorted(set(batches("a"))) == [4, 8, 16] and not summary["learner_restarts"]


def test_one_batch_size_on_a_resume_ends_the_default_stages():
    folder = RunFolder(Path("a"))
    folder.path.mkdir()
    stored = load_config({"env.id": "CartPole-v1", "agent.name": "ppo"}).to_stored()
    folder.record_start(yaml_reader.dump(stored), {"stated": ["env.id", "agent.name"]})
    entries = layers.from_overrides({"learner.batch_size": 48}, [])
    config = continued(folder, entries, False, [], lambda config: (), print)
    assert [shape[:4] for shape in shapes(config)] == [(0, 48, 2, 4)]


def test_the_return_of_many_environments_that_began_together_does_not_come_in_waves():
    """The policy stays the same. An episode's return is its length."""
    lengths = np.random.default_rng(0).integers(200, 1200, (1024, 8)).clip(max=1000)
    ends = lengths.cumsum(1)
    progress = Progress(StopSettings(), 100, "env_steps", {})
    shown = []
    for step in range(20, 3000, 20):
        ended = lengths[(step - 20 < ends) & (ends <= step)]
        progress.add(Vote(1, 0, len(ended), ended.sum(), 0, 0, 0), envs_growth=16)
        shown += [progress.train_return] * (step >= 1000)
    assert shown == pytest.approx([lengths.mean()] * len(shown), rel=0.15)
