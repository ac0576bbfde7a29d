"""The real command on a real Ray, each time in a network namespace with loopback alone."""

import json
import os
import shutil
import signal
from pathlib import Path

import psutil
import pytest

from tests.helpers import toy
from tests.processes import R2D2, alive, loopback_only, need, overrides, r2d2, started, wait_until
from tests.run.network_trace import STRACE, addresses, beyond_loopback
from tests.run_folders import records, summary

ON_RAY = {"actors.count": 2, "actors.runtime": "auto", "log.every_seconds": 0.2}


@pytest.mark.cluster
@pytest.mark.parametrize("transport", ["auto", "ray"])
def test_a_run_stays_on_loopback_and_its_actors_light(tmp_path, transport):
    need(shutil.which("strace"), "strace")
    settings = toy("Spy", stop__score=1, eval__every=20, actors__transport=transport) | ON_RAY
    settings["env.processes"] = False  # However slow its step, the spy is in the actor.
    environ = {k: v for k, v in os.environ.items() if k not in ("CUDA_VISIBLE_DEVICES",)}
    done = r2d2(
        *["train", *overrides(settings), "learner.device=cpu", "--run-dir", "a"],
        prefix=[*loopback_only(), *STRACE],
        env=environ | {"HOME": str(tmp_path)},
    )
    trace = Path("trace").read_text()
    assert beyond_loopback(trace) == []
    lines = [line for _, line in addresses(trace)]
    for call in "listen(", "connect(":  # Without Ray it has no use for the network at all.
        assert any(call in line for line in lines) == (transport == "ray")

    assert [line.split()[0] for line in done.stderr.splitlines()] == [
        "Starting",
        "Training",
        "Reading",
        "It",
        "Stopped",
        "The",
    ]
    assert "Training on CPU:0, actors 2" in done.stderr and summary("a")["eval_return"] > 0
    for record in records("a"):
        assert record.get("episode/info/tensorflow", 0) == 0
        assert record.get("policy/lag", 0) <= 12  # Credits, queue, staging and publishing.


@pytest.mark.parametrize(
    "line",
    [
        '7 connect(3<TCP:[1]>, {sa_family=AF_INET, sin_port=htons(80), sin_addr=inet_addr("192.0.2.1")}, 16) = -1',  # noqa: E501
        '7 sendto(3<UDPv6:[1]>, "x", 1, 0, {inet_pton(AF_INET6, "2001:db8::1", &sin6_addr)}, 28) = 1',  # noqa: E501
        '7 connect(3<UDP:[1]>, {sin_port=htons(53), sin_addr=inet_addr("127.0.0.53")}, 16) = 0',
        "7 listen(3<TCP:[0.0.0.0:8080]>, 5) = 0",
        "7 listen(3<TCPv6:[[::]:8080]>, 5) = 0",
        "7 listen(3<TCP:[12345]>, 5) = 0",
    ],
)
def test_the_check_fails_on_a_made_up_trace(line):
    harmless = [
        "7 listen(3<TCPv6:[[::ffff:127.0.0.1]:80]>, 5) = 0",
        '7 listen(4<UNIX-STREAM:[9,"/tmp/a"]>, 5) = 0',
        '7 connect(3<TCP:[1]>, {sin_port=htons(80), sin_addr=inet_addr("127.0.0.1")}, 16) = 0',
    ]
    assert beyond_loopback("\n".join([*harmless, line])) == [line]


@pytest.mark.cluster
def test_signals_save_a_kill_does_not_block_and_no_process_is_left():
    one_core = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
    settings = toy("Counting", agent__name="r2d2") | ON_RAY | {"actors.count": 1}
    command = [*R2D2, "train", *overrides(settings), "--run-dir", "a", "--resume-or-start"]
    saved = 0
    for number, code, pin, transport in (
        (signal.SIGKILL, -9, [], "ray"),
        (signal.SIGINT, 130, one_core, "ray"),
        (signal.SIGTERM, 143, [], "auto"),
    ):
        logged = len(records("a"))
        with started(
            [*loopback_only(), *pin, *command, f"actors.transport={transport}"]
        ) as process:

            def trained(logged=logged, saved=saved):
                now = records("a")
                return len(now) != logged and now and now[-1]["updates"] > saved + 5

            wait_until(trained, process=process)
            family = psutil.Process(process.pid).children(recursive=True)
            os.killpg(process.pid, number)
            assert process.wait(60) == code, process.stdout.read()
        assert len(family) > 3 if transport == "ray" else len(family) == 2  # With its keeper.
        if number == signal.SIGKILL:
            wait_until(lambda family=family: not alive(family), 20)
            continue
        assert not alive(family)
        assert summary("a")["stopped_by"] == number.name and summary("a")["updates"] > saved
        saved = summary("a")["updates"]
        assert list(Path("a/checkpoints").glob(f"*-updates-{saved}"))


@pytest.mark.cluster
def test_bench():
    settings = toy("Slow", env__kwargs={"seconds": 0.002}, actors__count=1, env__processes=False)
    done = r2d2(
        "bench",
        "cartpole-impala",
        *overrides(settings),
        "--seconds=1",
        "--json",
        prefix=loopback_only(),
    )
    result = json.loads(done.stdout)
    for name in "pipeline", "environments_alone", "actor_alone":
        assert 0 < result[name] < 1000  # Its steps sleep for 2 ms.
    assert result["learner_alone"] > 0 and result["cpu_limit"] > 0 and result["advice"]
    assert result["step_seconds"] > 0 and result["actor_cores_needed"] > 0


@pytest.mark.cluster
def test_bench_lets_simulators_wait_together_as_the_run_does():
    settings = toy("Slow", env__kwargs={"seconds": 0.005}, actors__count=1, actors__envs=2)
    done = r2d2("bench", *overrides(settings), "--seconds=1", "--json", prefix=loopback_only())
    result = json.loads(done.stdout)
    assert "has its own process" in done.stderr and result["simulators_at_once"] == 2
    assert "env.processes" not in result["advice"] and result["inference_device"] == "CPU:0"
