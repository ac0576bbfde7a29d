"""Simulators that wait get threads, unless they would disturb each other."""

import contextlib
import threading
from functools import partial

import numpy as np
import pytest

import r2d2
from r2d2.actor.evaluation import Evaluator
from r2d2.config.environment import EnvSettings
from r2d2.config.supervision import EvalSettings
from r2d2.envs.choose import make_streams
from r2d2.envs.gym_streams import survey
from r2d2.envs.make import make_env
from r2d2.envs.simulator import Simulator
from r2d2.envs.threads import imprint
from r2d2.system import machine
from tests import fragile, waiting
from tests.helpers import toy
from tests.parts import pipeline
from tests.run_folders import summary

REMOTE = f"{waiting.__file__}:Remote"


@pytest.fixture(autouse=True)
def room_for_processes(monkeypatch):
    """A worker that has run many tests is far larger than an actor."""
    monkeypatch.setattr(machine, "free_memory", lambda: 2**50)


def streams(count=3, together=False, **kwargs):
    env = EnvSettings(REMOTE, kwargs)
    return contextlib.closing(make_streams(env, range(count), 1, together=together, spare_cores=0))


def played(envs, rows=24):
    """Each environment's first observations, when its action is its index."""
    seen, row = [[] for _ in range(envs.count)], envs.reset(range(7, 7 + envs.count))
    while min(map(len, seen)) < rows:
        which = np.arange(envs.count) if envs.which is None else envs.which
        for env, position in zip(which, row["observation"][:, 0], strict=True):
            seen[env].append(position)
        row = envs.step([which % 3])
    return [own[:rows] for own in seen]


def alone(index):
    env = waiting.Remote()
    seen = [env.reset(seed=7 + index)[0][0]]
    while len(seen) < 24:
        seen.append((env.reset() if env.t == 10 else env.step(index % 3))[0][0])
    env.close()
    return seen


@pytest.mark.parametrize("together", [False, True])
def test_each_plays_in_its_thread_as_it_would_alone(together):
    before = set(threading.enumerate())
    with streams(together=together) as envs:
        assert envs.host.apart == "thread"
        played(envs, 3)  # The next reset drops the steps that are under way.
        assert played(envs) == [alone(index) for index in range(3)]
        assert not envs.failures()
    assert not [x for x in set(threading.enumerate()) - before if x.name.startswith("env-")]


@pytest.mark.parametrize(
    "shares", ["world", "connection", "buffer", "generator", "licence", "signals"]
)
def test_those_that_share_something_get_processes(shares):
    with streams(2, shares=shares) as envs:
        assert envs.host.apart == "process"
        seen = played(envs)
        assert shares == "generator" or seen == [alone(0), alone(1)]
        assert not envs.failures()


def test_a_trial_of_one_step_is_no_proof():
    with streams(2, length=1) as envs:
        assert envs.host.apart == "process"


def test_all_wait_at_once():
    barrier, armed = threading.Barrier(8), threading.Event()
    with streams(8, together=True) as envs:
        envs.reset(range(8))
        for simulator in envs.host._simulators:
            simulator.env.unwrapped.meet = lambda: (barrier.wait(10), armed.set())
        envs.step([np.zeros(8, int)])
        assert armed.is_set() and not envs.failures()


def test_one_that_raises_is_built_anew_alone():
    with streams(folder=fragile.plan("plan")) as envs:
        fragile.plan("plan", "step-raise")
        seen = played(envs)
        (failure,) = envs.failures()
    assert "the simulator broke" in failure.cause
    assert sum(own == alone(index) for index, own in enumerate(seen)) == 2


def test_one_that_hangs_ends_its_actor_once_and_then_has_a_process():
    settings = toy("", actors__count=1, actors__envs=2, network__core="none")
    settings |= {"env.id": REMOTE, "env.kwargs": {"folder": fragile.plan("plan")}}
    settings |= {"env.step_timeout": 1, "log.every_seconds": 0.1, "actors.runtime": "onnx"}
    settings |= {"stop.updates": None, "stop.seconds": 60}
    first_seen, planned = {}, set()

    def hang_twice(record):
        restarts = record["actor_restarts"]
        updates = first_seen.setdefault(restarts, record["updates"])
        if record["updates"] > updates + 3 and restarts not in planned:  # Its trial is over.
            planned.add(restarts)
            fragile.plan("plan", f"step-hang-{restarts}")
        return record["env_restarts"] > 0

    r2d2.train(settings, run_dir="a", callbacks=[hang_twice])
    assert (summary("a")["actor_restarts"], summary("a")["env_restarts"]) == (1, 1)


def test_an_evaluation_in_threads_scores_as_one_without():
    with pipeline(toy("", network__core="none") | {"env.id": REMOTE}) as parts:
        graph, weights = parts.graph, parts.learner.publisher.flat_weights()
    results = {}
    for timed in False, True:
        about = EnvSettings(REMOTE), EvalSettings(), range(3)
        with contextlib.closing(Evaluator(*about, timed=timed)) as evaluator:
            evaluator.start(graph)
            outcomes, _ = evaluator.run(weights, 5, 6, False)
            results[evaluator.envs.host.apart] = [x.info["position"] for x in outcomes]
    assert results["thread"] == results[""] and len(set(results[""])) == 6


def test_a_trial_keeps_every_step_and_no_observation():
    simulator = Simulator(EnvSettings("Pendulum-v1"), 0, partial(make_env, count=1, seed=0))
    steps = survey(simulator, 0, trial=False, timed=True).trial.steps
    assert len({result for _, result in steps}) == len(steps) > 100
    assert len(imprint((np.zeros(10**6), 0.0, False, False))) == len(steps[0][1])
