import pytest

from r2d2.config.load import load_config
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import make_plan
from r2d2.tools.bottleneck import diagnose

WAITING = {
    "waiting_for_data": 0.6,
    "mix": 0.1,
    "stage": 0.1,
    "publishing": 0.0,
    "environments_alone": 1000,
    "inference_alone": 5000,
    "simulators": 8,
    "simulators_at_once": 1,
    "cpu_seconds_per_step_environments": 1e-3,
}
ASLEEP = {"cpu_seconds_per_step_environments": 1e-5}


@pytest.mark.parametrize(
    ("found", "cores", "part", "setting"),
    [
        ({}, 8, "actors", "actors.count"),
        ({}, 1, "actors", "ray.address"),
        ({"inference_alone": 500}, 1, "actors", "actors.envs"),
        (ASLEEP, 8, "actors", "env.processes"),
        (ASLEEP | {"simulators_at_once": 8}, 8, "actors", "actors.envs"),
        (ASLEEP | {"simulators": 1}, 8, "actors", "actors.envs"),
        ({"simulators": 64, "simulators_at_once": 64}, 1, "actors", "ray.address"),
        ({"waiting_for_data": 0}, 8, "learner", "network.core_size"),
        ({"waiting_for_data": 0, "publishing": 0.3}, 8, "learner", "learner.publish_every"),
        ({"waiting_for_data": 0, "allreduce_share": 0.5}, 8, "learner", "learner.compression"),
    ],
)
def test_the_limit_and_its_setting_are_named(found, cores, part, setting):
    config = load_config("cartpole-impala")
    plan = make_plan(config, Group(), "CPU:0")._replace(cores=cores)
    named, advice = diagnose(WAITING | found, config, plan)
    assert named == part and setting in advice
