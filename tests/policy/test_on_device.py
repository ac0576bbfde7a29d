"""The runtime for a GPU, here on the CPU, against the one that actors use."""

import numpy as np
import pytest

from r2d2.policy.convert import _example
from r2d2.policy.on_device import DeviceRuntime
from r2d2.policy.runtime import make_runtime, tensorflow_function
from r2d2.policy.stepper import Stepper
from tests.helpers import toy
from tests.parts import pipeline, shake


@pytest.mark.parametrize(("env", "agent"), [("Taxi-v4", "meme"), ("Pendulum-v1", "ppo")])
def test_it_acts_as_local_inference_does_for_any_number_of_rows(env, agent):
    with pipeline(toy(env, agent__name=agent), shake) as parts:
        graph, weights = parts.graph.first, parts.learner.publisher.snapshot(0, 4).weights
    runtimes = make_runtime(graph), DeviceRuntime(graph, tensorflow_function(graph), "CPU:0")
    for runtime in runtimes:
        runtime.set_weights(weights)
    for rows in 1, 3, 4:
        expected, ours = (runtime.run(_example(graph, rows)) for runtime in runtimes)
        assert ours.keys() == expected.keys()
        for name, values in expected.items():
            np.testing.assert_allclose(ours[name], values, rtol=1e-3, atol=1e-4, strict=True)


def test_stacked_frames_stay_on_the_device_and_give_the_same_actions():
    with pipeline(toy("Pendulum-v1", agent__name="ppo", env__frame_stack=3), shake) as parts:
        graph, weights = parts.graph.first, parts.learner.publisher.snapshot(0, 4).weights
    runtimes = make_runtime(graph), DeviceRuntime(graph, tensorflow_function(graph), "CPU:0")
    steppers, found = [Stepper(graph, runtime, 3, 0) for runtime in runtimes], []
    for stepper in steppers:
        stepper.set_weights(weights)
        actions = []
        for step in range(6):
            row = _example(graph)
            row |= {"observation": row["observation"] * step, "first": np.arange(3) == step - 2}
            (action,), outputs = stepper.step(row)
            actions.append(action)
            if step == 3:
                stepper.retract()
        found.append(actions)
    assert not isinstance(outputs["next_state.frames"], np.ndarray)
    np.testing.assert_allclose(*found, rtol=1e-3, atol=1e-4)
