"""The runtime for a GPU, here on the CPU, against the one that actors use."""

import contextlib
import threading

import numpy as np
import pytest

import r2d2
from r2d2.config.load import load_config
from r2d2.policy import on_device
from r2d2.policy.convert import _example
from r2d2.policy.on_device import DeviceRuntime
from r2d2.policy.runtime import make_runtime, tensorflow_function
from r2d2.policy.serving import InferenceServer, ServedRuntime
from r2d2.policy.slots import SLOT
from r2d2.policy.stepper import Stepper
from r2d2.ranks.group import Group
from r2d2.run.assembly import plan
from tests import fragile
from tests.actor.test_lockstep import A2C, assert_no_lag
from tests.helpers import toy
from tests.parts import pipeline, shake
from tests.processes import wait_until
from tests.run_folders import summary


def policies_and_weights(env, **settings):
    with pipeline(toy(env, **settings), shake) as parts:
        return parts.graph, parts.learner.publisher.snapshot(0, 4).weights


def on_the_cpu(graph):
    return DeviceRuntime(graph, tensorflow_function(graph), "CPU:0")


def played(graph, runtime, weights, streams, seed=0):
    """The outputs of steps of all streams, of some, and of one that is taken back."""
    stepper, found = Stepper(graph, runtime, streams, seed), []
    stepper.set_weights(weights)
    stepper.set_context(graph.evaluated(streams))
    for step in range(8):
        which = np.arange(step % 2, streams, 2) if step > 4 else None
        row = _example(graph, streams if which is None else len(which))
        row["first"] = np.arange(len(row["first"])) == step - 2 if step else np.ones(streams, bool)
        row["observation"] = np.roll(row["observation"], step + seed, 0)
        outputs = stepper.step(row, which)[1]
        found.append({k: x.copy() for k, x in outputs.items() if "frames" not in k})
        found[-1].pop(f"next_{SLOT}", None)
        if step == 3:
            stepper.retract()
    return found


def assert_alike(ours, expected):
    for own, other in zip(ours, expected, strict=True):
        assert own.keys() == other.keys()
        for name, values in other.items():
            np.testing.assert_allclose(own[name], values, rtol=1e-3, atol=1e-4, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize(("env", "agent"), [("Taxi-v4", "meme"), ("Pendulum-v1", "ppo")])
def test_it_acts_as_local_inference_does_with_the_state_on_the_device(env, agent, monkeypatch):
    monkeypatch.setattr(on_device, "_LEAST_SLOTS", 8)  # The second stepper finds too few.
    policies, weights = policies_and_weights(env, agent__name=agent, env__frame_stack=3)
    graph = policies.first
    runtime = on_the_cpu(graph)
    assert "state.frames" in graph.inputs.keys() - runtime.inputs.keys()
    for streams in 3, 5:
        expected = played(graph, make_runtime(graph), weights, streams)
        assert_alike(played(graph, runtime, weights, streams), expected)


def test_actors_share_batches_and_each_gets_what_it_would_alone():
    policies, weights = policies_and_weights("Pendulum-v1", agent__name="ppo", env__frame_stack=2)
    graph, found, batches = policies.first, {}, []
    runtime = on_the_cpu(graph)
    run, free = runtime.run, len(runtime._free)
    runtime.run = lambda inputs: batches.append(inputs) or run(inputs)

    def act(seed):
        with server.line() as line:
            found[seed] = played(graph, ServedRuntime(line, graph), weights[:0], 3, seed)

    with contextlib.closing(InferenceServer(policies, {"": runtime})) as server:
        server.set_weights(weights)
        actors = [threading.Thread(target=act, args=[seed]) for seed in range(4)]
        for step in threading.Thread.start, threading.Thread.join:
            list(map(step, actors))
        wait_until(lambda: len(runtime._free) == free, 10)
    for seed in range(4):
        assert_alike(found[seed], played(graph, make_runtime(graph), weights, 3, seed))
    assert max(len(x["first"]) for x in batches) > 3  # Others ask while the first is compiled.
    assert not {"state.core", "state.frames"} & batches[0].keys()


def test_a_failure_of_the_device_reaches_the_actor_with_the_way_out():
    policies, _ = policies_and_weights("Pendulum-v1", agent__name="ppo")
    runtime = on_the_cpu(policies.first)
    runtime.run = lambda inputs: 1 / 0
    with contextlib.closing(InferenceServer(policies, {"": runtime})) as server:
        served = ServedRuntime(server.line(), policies.first)
        with pytest.raises(r2d2.RunError, match=r"division by zero.*actors\.device=cpu"):
            played(policies.first, served, None, 2)


@pytest.mark.slow
def test_a_served_run_trains_on_the_policy_that_acted(monkeypatch, capsys):
    monkeypatch.setattr(plan, "_central", lambda config, on_gpu: True)
    r2d2.train(A2C | {"network.core": "lstm", "env.frame_stack": 2, "actors.count": 2}, run_dir="a")
    assert "The policy acts on CPU:0" in capsys.readouterr().err
    assert_no_lag("a")


@pytest.mark.slow
def test_an_actor_that_dies_is_served_again(monkeypatch):
    monkeypatch.setattr(plan, "_central", lambda config, on_gpu: True)
    settings = toy("", actors__count=1, actors__runtime="onnx", log__every_seconds=0)
    settings |= {"env.id": f"{fragile.__file__}:Fragile", "stop.updates": 40}
    settings |= {"env.kwargs": {"folder": fragile.plan("plan")}, "network.core": "none"}
    served, line = [], InferenceServer.line
    monkeypatch.setattr(InferenceServer, "line", lambda self: served.append(self) or line(self))
    plans = iter(["step-segfault"])

    def crash_once(record):
        fragile.plan("plan", *plans)

    r2d2.train(settings, run_dir="a", callbacks=[crash_once])
    assert (summary("a")["actor_restarts"], summary("a")["updates"], len(served)) == (1, 40, 2)


@pytest.mark.parametrize(
    ("changes", "device", "small", "large"),
    [
        ({}, "GPU:0", False, False),
        ({"actors.device": "auto"}, "GPU:0", False, True),
        ({"actors.device": "auto"}, "CPU:0", False, False),
        ({"actors.device": "gpu"}, "GPU:0", True, True),
        ({"actors.device": "cpu"}, "GPU:0", False, False),
        ({"actors.device": "gpu", "actors.gpu": 1}, "GPU:0", False, False),
        ({"actors.device": "auto", "actors.transport": "ray"}, "GPU:0", False, False),
        ({"actors.device": "auto", "actors.runtime": "onnx"}, "GPU:0", False, False),
    ],
)
def test_the_learners_gpu_acts_only_on_request(changes, device, small, large):
    made = plan.make_plan(load_config("cartpole-impala", changes), Group(), device)
    assert (made.acts_centrally(50_000), made.acts_centrally(2_000_000)) == (small, large)
