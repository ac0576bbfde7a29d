"""Where simulators run: threads only on request, and processes if they are slow or share state."""

import contextlib
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import r2d2
from r2d2.config.environment import EnvSettings
from r2d2.devices import machine
from r2d2.envs import choose
from r2d2.envs.choose import Purpose, make_streams
from r2d2.tools.evaluate import open_evaluator
from r2d2.tools.load import open_trained
from tests import fragile, waiting
from tests.helpers import toy
from tests.run_folders import summary

REMOTE = f"{waiting.__file__}:Remote"


@pytest.fixture(autouse=True)
def room_for_processes(monkeypatch):
    """A worker that has run many tests is far larger than an actor."""
    monkeypatch.setattr(machine, "free_memory", lambda: 2**50)


def streams(count=3, purpose=None, threads=True, **kwargs):
    env = EnvSettings(REMOTE, kwargs, threads=threads)
    return contextlib.closing(make_streams(env, range(count), 1, purpose))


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
    with streams(purpose=Purpose(lockstep=together)) as envs:
        assert envs.host.apart == "thread"
        played(envs, 3)  # The next reset drops the steps that are under way.
        assert played(envs) == [alone(index) for index in range(3)]
        assert not envs.failures()
    assert not [x for x in set(threading.enumerate()) - before if x.name.startswith("env-")]


def test_slow_ones_get_processes_and_not_threads_unless_the_run_is_serial():
    for serial, apart in (False, "process"), (True, ""):
        with streams(2, Purpose(serial=serial), threads=False) as envs:
            assert envs.host.apart == apart and played(envs) == [alone(0), alone(1)]


@pytest.mark.parametrize("shares", ["world", "buffer", "licence", "meter", "object"])
def test_quick_ones_that_disturb_each_other_get_processes(shares):
    settings = EnvSettings(f"{waiting.__file__}:quick", {"shares": shares})
    with contextlib.closing(make_streams(settings, range(2), 1, Purpose(serial=True))) as envs:
        assert envs.host.apart == "process"
        assert played(envs) == [alone(0), alone(1)] and not envs.failures()


class PaidAtTheEnd(gym.Env):
    """What its long episode pays is drawn at the start, and kept where all instances have it."""

    observation_space = action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        PaidAtTheEnd.prize, self.left = self.np_random.random(), 300
        return 0, {}

    def step(self, action):
        self.left -= 1
        return 0, self.prize * (not self.left), not self.left, False, {}


def test_a_global_that_only_the_end_of_a_long_episode_reads_is_found():
    settings = EnvSettings("tests.envs.test_placement:PaidAtTheEnd")
    with contextlib.closing(make_streams(settings, range(2), 1)) as envs:
        assert envs.host.apart == "process"


def test_games_that_disturb_each_other_get_processes():
    with contextlib.closing(make_streams(EnvSettings("tests.waiting:Match"), range(2), 1)) as envs:
        assert envs.host.apart == "process"


@pytest.mark.parametrize("shares", ["nothing", "generator", "no seed"])
def test_those_that_share_only_a_generator_or_never_repeat_stay_together(shares):
    with streams(2, Purpose(serial=True), threads=False, shares=shares, wait=0) as envs:
        assert envs.host.apart == ""


def test_one_object_is_refused_where_it_cannot_have_processes():
    settings = EnvSettings(f"{waiting.__file__}:quick", {"shares": "object"}, processes=False)
    with (
        pytest.raises(r2d2.InputError, match="the same object each time"),
        contextlib.closing(make_streams(settings, range(2), 1)) as envs,
    ):
        envs.reset([1, 2])
    with pytest.raises(r2d2.InputError, match="holds one environment several times"):
        make_streams(EnvSettings("tests.waiting:one_twice"), range(2), 1)


def test_all_wait_at_once():
    barrier, armed = threading.Barrier(8), threading.Event()
    with streams(8, Purpose(lockstep=True)) as envs:
        envs.reset(range(8))
        for simulator in envs.host.simulators:
            simulator.env.core.meet = lambda: (barrier.wait(10), armed.set())
        envs.step([np.zeros(8, int)])
        assert armed.is_set() and not envs.failures()


def test_one_that_raises_is_built_anew_alone():
    with streams(folder=fragile.plan("plan")) as envs:
        fragile.plan("plan", "step-raise")
        seen = played(envs)
        (failure,) = envs.failures()
    assert "the simulator broke" in failure.cause
    assert sum(own == alone(index) for index, own in enumerate(seen)) == 2


@pytest.mark.slow
def test_one_that_hangs_in_its_thread_ends_its_actor():
    settings = toy("", actors__count=1, actors__envs=2, network__core="none", env__threads=True)
    settings |= {"env.id": REMOTE, "env.kwargs": {"folder": fragile.plan("plan")}}
    settings |= {"env.step_timeout": 1, "log.every_seconds": 0.1, "actors.runtime": "onnx"}
    settings |= {"stop.updates": None, "stop.seconds": 60}
    planned = []

    def hang_once(record):
        if record["updates"] and not planned:
            planned.append(fragile.plan("plan", "step-hang"))
        return record["actor_restarts"] > 0

    r2d2.train(settings, run_dir="a", callbacks=[hang_once])
    assert (summary("a")["actor_restarts"], summary("a")["env_restarts"]) == (1, 0)


def test_eval_places_them_as_the_run_did_and_scores_alike_on_every_host(monkeypatch):
    settings = toy("", network__core="none", actors__envs=2, stop__updates=1, eval__at_end=False)
    r2d2.train(
        settings | {"env.id": REMOTE, "env.kwargs": {"shares": "world", "wait": 0}}, run_dir="a"
    )
    monkeypatch.setattr(choose, "_needs_processes", lambda *_: False)  # A trial can miss it.
    results = {}
    for changes in [], ["env.threads=true"], ["env.processes=false"]:
        trained = open_trained("a", [*changes, *["env.kwargs.shares=nothing"] * bool(changes)])
        with contextlib.closing(open_evaluator(trained.config, 6, 0)) as evaluator:
            evaluator.start(trained.graph)
            outcomes, _ = evaluator.run(trained.weights, 5, 6, False)
            results[evaluator.envs.host.apart] = [x.info["position"] for x in outcomes]
    assert results["process"] == results["thread"] == results[""] and len(set(results[""])) == 6


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [{"actors.count": 0}, {"actors.count": None}, {"actors.count": None, "learner.prefetch": 1}],
)
def test_one_simulator_is_built_once_and_evaluation_shares_it(changes):
    settings = toy("", network__core="none", actors__envs=None, actors__total_envs=1) | changes
    settings |= {"env.id": f"{fragile.__file__}:Fragile", "actors.runtime": "onnx"}
    settings |= {
        "env.kwargs": {"folder": fragile.plan("plan")},
        "eval.every": 3,
        "stop.updates": 10,
    }
    ended = r2d2.train(settings, run_dir="a")
    assert (ended["eval_return"], ended["train_return"], ended["train_failed_episodes"]) == (
        5,
        5,
        0,
    )
    assert len(list(Path("plan").glob("built.*"))) == len(fragile.noted("plan", "built", 0)) == 1
    assert r2d2.evaluate("a", episodes=5)["returns"] == [5] * 5
    assert len(list(Path("plan").glob("built.*"))) == 1


@pytest.mark.parametrize(
    "changes", [{"actors.count": 2}, {"eval.env_kwargs.x": 1}, {"agent.name": "a2c"}]
)
def test_what_needs_a_second_simulator_is_refused_with_one(changes):
    with pytest.raises(r2d2.InputError, match="means one simulator"):
        r2d2.train(toy("Counting", actors__envs=None, actors__total_envs=1) | changes)
