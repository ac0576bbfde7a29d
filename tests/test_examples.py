import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import r2d2
from r2d2.cli.main import main
from tests.helpers import ROOT, toy
from tests.processes import loopback_only, started
from tests.processes import r2d2 as command
from tests.run_folders import records

EXAMPLES = ROOT / "examples"

pytestmark = pytest.mark.slow


def test_the_environment_network_and_agent_learn_together(capsys):
    own = {
        "network.torso": f"{EXAMPLES}/network.py:torso",
        "network.core": f"{EXAMPLES}/network.py:MinimalGRU",
        "agent.name": f"{EXAMPLES}/actor_critic.py:ActorCritic",
        "agent.entropy_cost": {"start": 0.02, "end": 0, "steps": 50_000},
    }
    limits = {"actors.count": 0, "actors.runtime": "onnx", "stop.env_steps": 300_000}
    assert r2d2.train(EXAMPLES / "corridor.yaml", own | limits, "a")["stopped_by"] == "stop.score"
    assert records("a")[-1]["schedule/agent.entropy_cost"] < 0.02
    capsys.readouterr()
    assert main(["eval", "a", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["success_rate"] > 0.9


@pytest.mark.cluster
def test_the_planners_episodes_reach_the_goal_and_the_doctor_reads_them():
    subprocess.run(
        [sys.executable, EXAMPLES / "doorkey_demos.py", "demos", "--episodes=5"], check=True
    )
    shown = command("doctor", "doorkey-r2d3", "demos.path=demos", prefix=loopback_only()).stdout
    for text in "ok    Ray", "5 demonstrations", "uint8[22, 7, 7, 3]", "Memory":
        assert text in shown


@pytest.mark.cluster
def test_a_script_trains_twice_on_ray_with_an_environment_of_its_own():
    """As in a notebook, the class exists in no module that an actor could import."""
    shutil.copy(EXAMPLES / "corridor.py", "script.py")
    with Path("script.py").open("a") as script:
        script.write(
            "import r2d2\n"
            "gym.register('Own-v0', Corridor)\n"
            "config = {'env.id': 'Own-v0', 'agent.name': 'impala', 'learner.xla': False}\n"
            "for updates in 3, 5:\n"
            "    print('done', r2d2.train(config, {'stop.updates': updates})['updates'])\n"
        )
    done = subprocess.run(
        [*loopback_only(), sys.executable, "script.py"], capture_output=True, text=True
    )
    lines = [line for line in done.stdout.splitlines() if line.startswith("done")]
    assert lines == ["done 3", "done 5"], done.stderr
    assert len(list(Path("runs").iterdir())) == 2


def test_a_simulator_dials_in():
    settings = toy("", actors__envs=1, stop__updates=3, eval__at_end=False)
    with started([sys.executable, EXAMPLES / "dial_in.py", "0"]) as simulator:
        summary = r2d2.train(settings | {"env.id": f"{EXAMPLES}/dial_in.py:Remote"}, run_dir="a")
        assert summary["episodes"] and simulator.wait(30) == 0


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.py")), ids=lambda file: file.name)
def test_an_example_is_short(file):
    assert len(file.read_text().splitlines()) < 100
