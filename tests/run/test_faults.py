"""Processes of a real run that crash, hang and are killed."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from r2d2 import train
from tests import fragile
from tests.helpers import ROOT, toy
from tests.processes import (
    GLOO,
    R2D2,
    alive,
    loopback_only,
    overrides,
    r2d2,
    started,
    titled,
    wait_until,
)
from tests.run_folders import load_and_save, records, saved_replay, summary

pytestmark = pytest.mark.cluster


def settings(*faults, **kwargs):
    kwargs["folder"] = fragile.plan("plan", *faults)
    own = {"env.id": f"{fragile.__file__}:Fragile", "env.kwargs": kwargs, "env.step_timeout": 3}
    return toy("", actors__count=1, actors__runtime="onnx", log__every_seconds=0.2) | own


def latest(name):
    return (records("a") or [{}])[-1].get(name) or 0


@pytest.mark.parametrize("transport", ["auto", "ray"])
def test_simulators_actors_and_the_store_are_restarted_and_a_kill_leaves_nothing(transport):
    own, on_ray = {"actors.envs": 2, "actors.transport": transport}, transport == "ray"
    arguments = overrides(settings("start-segfault", helper=True) | own)
    command = [*loopback_only(), *R2D2, "train", *arguments, "--run-dir", "a"]
    with Path("log").open("w") as log, started(command, stdout=log) as process:

        def goes_on_after(**counts):
            wait_until(lambda: all(latest(k) == n for k, n in counts.items()), 90, process)
            updates = latest("updates")
            wait_until(lambda: latest("updates") > updates + 30, 60, process)

        goes_on_after(actor_restarts=1)
        fragile.plan("plan", "step-raise")
        goes_on_after(env_restarts=1, actor_restarts=1)
        fragile.plan("plan", "step-hang")
        goes_on_after(actor_restarts=2)
        fragile.plan("plan", "garbage")
        goes_on_after(actor_restarts=3)
        # Together: the new actor has no weights, and the learner no data to make new ones from.
        actor = psutil.Process(fragile.noted("plan", "helpers", 0)[-1]).parent()
        for victim in [*titled(process, "ray::ParameterStore"), actor]:
            victim.kill()
        goes_on_after(actor_restarts=4, store_restarts=on_ray)
        assert records("a")[-1].get("policy/lag", 0) < 12
        helpers = [psutil.Process(fragile.noted("plan", "helpers", i)[-1]) for i in (0, 1)]
        family = helpers + psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_until(lambda: not alive(family), 30)
    returns = {record["train_return"] for record in records("a")} - {None}
    assert max(returns) == 5 and min(returns) > 4 and latest("train_failed_episodes") == 1
    seeds = fragile.noted("plan", "seeds", 1)
    assert len(set(seeds)) == len(seeds) >= 3
    assert "env.step_timeout" in Path("log").read_text()
    events = EventAccumulator("a/tensorboard").Reload()
    for name, count in ("env", 1), ("actor", 4), ("store", on_ray):
        assert events.Scalars(f"progress/{name}_restarts")[-1].value == count


def test_a_crash_that_always_repeats_ends_the_run_with_its_traceback():
    no_trial_steps = {"env.mask_key": None, "env.processes": False}
    arguments = overrides(
        settings("step-segfault-always") | no_trial_steps | {"env.max_failures": 2}
    )
    done = r2d2("train", *arguments, "--run-dir", "a", code=1, prefix=loopback_only())
    assert "failed 2 times in a row" in done.stderr and "in suffer" in done.stderr
    assert summary("a")["stopped_by"] == "error"


def test_offline_training_evaluates_beside_it():
    r2d2("record", "--random", "CartPole-v1", "--episodes=20", "--out=demos")
    offline = toy("CartPole-v1", agent__name="bc", demos__path="demos", actors__count=None)
    offline |= {"eval.every": 5, "stop.score": 9, "actors.runtime": "onnx"}
    r2d2("train", *overrides(offline), "--run-dir", "a", prefix=loopback_only())
    assert summary("a")["stopped_by"] == "stop.score" and summary("a")["episodes"] == 0
    assert records("a")[-1]["memory/children_mb"] > 0


def test_dict_observations_demonstrations_crashes_two_ranks_and_resumes():
    base = settings()
    source = ["--random", base["env.id"], f"env.kwargs={json.dumps(base['env.kwargs'])}"]
    r2d2("record", *source, "--episodes=8", "--out=demos")
    base |= {"agent.name": "r2d3", "demos.path": "demos", "demos.ratio": 0.25}
    base |= {"env.processes": True, "actors.count": 2, "actors.envs": 2, "replay.capacity": 600}
    base |= {"sequence.burn_in": 2, "sequence.stride": 3}
    command = [*loopback_only(), *GLOO, *R2D2, "train", *overrides(base), "--run-dir", "a"]
    with Path("log").open("w") as log, started(command, stdout=log) as process:
        wait_until(lambda: latest("updates") > 10, 150, process)
        fragile.plan("plan", *(f"step-{fault}" for fault in fragile.FAULTS))
        wait_until(lambda: latest("env_restarts") == 3 and latest("env_steps") > 900, 90, process)
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)  # horovodrun passes it on, and kills soon after.
        process.wait(60)
        wait_until(lambda: not alive(family), 30)
    first, replay = summary("a"), saved_replay("a")
    assert first["stopped_by"] == "SIGTERM" and len(replay) > 190
    assert 4.8 < first["train_return"] <= 5 and first["train_failed_episodes"] == 3

    # These show what resharding keeps.
    changes = ["actors.count=0", "env.processes=false", "actors.envs=6"]
    load_and_save("a", [*changes, f"stop.updates={first['updates']}"])
    assert saved_replay("a") == replay
    program = [sys.executable, "-c", "import tests.run_folders as x; x.load_and_save('a')"]
    command = [*loopback_only(), f"PYTHONPATH={ROOT}", *GLOO, *program]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert saved_replay("a") == replay and f"back with {3 * len(replay)} steps" in done.stderr
    one_report = "log.every_seconds=1000"  # So that the share is of all 200 segments.
    last = train(None, [f"stop.updates={first['updates'] + 50}", one_report], "a")
    assert last["updates"] == first["updates"] + 50 and last["env_restarts"] == 3
    assert 0.1 < records("a")[-1]["demos/share"] < 0.4
