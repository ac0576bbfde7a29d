"""Where a run puts its environments when the user does not say."""

import pytest

import r2d2
from r2d2.config.load import load_config
from r2d2.ranks.group import Group
from r2d2.run.assembly import plan
from tests.helpers import toy
from tests.run_folders import records


@pytest.mark.parametrize("device", ["CPU:0", "GPU:0"])
@pytest.mark.parametrize("cores", [1, 2, 8, 64])
def test_more_cores_bring_more_actors_for_the_configs_environments(cores, device, monkeypatch):
    monkeypatch.setattr(plan, "cores_per_rank", lambda group: cores)
    made = plan.make_plan(load_config("cartpole-impala"), Group(), device)
    assert made.envs == 64 and len(made.actors) >= min(cores, 2)


@pytest.mark.slow
@pytest.mark.parametrize("seconds", [0, 0.005])
def test_simulators_that_wait_get_processes_and_lag_stays_low(seconds, capsys):
    settings = toy("Slow", env__kwargs={"seconds": seconds}, network__core="none")
    settings |= {"actors.count": 2, "actors.envs": 2, "actors.runtime": "onnx", "stop.updates": 30}
    r2d2.train(settings, run_dir="a")
    assert ("its own process" in capsys.readouterr().err) == bool(seconds)
    assert records("a")[-1]["policy/lag"] <= 3
