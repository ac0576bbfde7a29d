"""The runtime for a GPU, here on the CPU, against the one that actors use."""

import numpy as np
import pytest

from r2d2.policy.convert import _example
from r2d2.policy.on_device import DeviceRuntime
from r2d2.policy.runtime import make_runtime, tensorflow_function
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
