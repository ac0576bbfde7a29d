import pytest

from r2d2.config.load import load_config
from r2d2.run.bottleneck import diagnose
from r2d2.run.placement import Placement
from r2d2.run.shares import Shares

WAITING = {
    "waiting_for_data": 0.6,
    "mix": 0.1,
    "stage": 0.1,
    "publishing": 0.0,
    "environments_alone": 1000,
    "inference_alone": 5000,
    "cpu_seconds_per_step_environments": 1e-3,
}


@pytest.mark.parametrize(
    ("found", "cores", "part", "setting"),
    [
        ({}, 8, "actors", "actors.count"),
        ({}, 1, "actors", "ray.address"),
        ({"inference_alone": 500}, 1, "actors", "actors.envs"),
        ({"cpu_seconds_per_step_environments": 1e-5}, 8, "actors", "env.processes"),
        ({"waiting_for_data": 0}, 8, "learner", "network.core_size"),
        ({"waiting_for_data": 0, "publishing": 0.3}, 8, "learner", "learner.publish_every"),
        ({"waiting_for_data": 0, "allreduce_share": 0.5}, 8, "learner", "learner.compression"),
    ],
)
def test_the_limit_and_its_setting_are_named(found, cores, part, setting):
    placement = Placement("CPU:0", Shares(32, [range(32)], 32), None, True)
    named, advice = diagnose(WAITING | found, load_config("cartpole-impala"), placement, cores)
    assert named == part and setting in advice
