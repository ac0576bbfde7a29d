import csv
import json
import shutil
import signal
from pathlib import Path

import pytest

from tests.helpers import TOYS, toy
from tests.processes import R2D2, loopback_only, need, r2d2, started, wait_until
from tests.run.network_trace import STRACE, beyond_loopback
from tests.run_folders import records

pytestmark = pytest.mark.cluster
FOLDER = Path("runs/sweep-s")


def write(config, **sweep):
    Path("s.yaml").write_text(json.dumps({"config": config | {"network.core": "none"}, **sweep}))


def table(name):
    with (FOLDER / f"{name}.csv").open() as file:
        return list(csv.DictReader(file))


def test_a_grid_is_interrupted_resumed_and_ranked_with_its_failures():
    write(
        toy("Paid", stop__seconds=2, log__every_seconds=0.1) | {"env.id": "toys.py:Paid"},
        search={"env.kwargs.pay": [1, 3, "=bad"]},
    )
    shutil.copy(TOYS, "toys.py")  # Named from the sweep's folder.
    first = FOLDER / "trial-0-seed-1"
    with started([*loopback_only(), *R2D2, "sweep", "s.yaml"]) as process:
        wait_until(lambda: records(first), process=process)
        assert "Another sweep" in r2d2("sweep", "s.yaml", code=2).stderr
        process.send_signal(signal.SIGINT)
        assert process.wait(90) == 130, process.communicate()
    assert list(first.glob("checkpoints/*"))
    done = r2d2("sweep", "s.yaml", prefix=loopback_only(), code=1)
    logs = "".join(file.read_text() for file in sorted(FOLDER.glob("*.log")))
    assert "1 of the trials have no score" in done.stderr and "ranking.csv" in done.stdout, logs
    ranked = [(row["env.kwargs.pay"], row["iqm"]) for row in table("ranking")]
    assert ranked == [("3", "3.0"), ("1", "1.0"), ("'=bad", "")]
    assert table("trials")[0]["run"] == str(first)
    assert records(first)[-1]["episode/info/cores"] == 1
    write(toy("Paid") | {"env.id": "toys.py:Paid"}, search={"env.kwargs.pay": [2]})
    assert "holds another sweep" in r2d2("sweep", "s.yaml", code=2).stderr


def test_the_worse_member_becomes_a_mutated_copy_and_all_stays_on_loopback():
    need(shutil.which("strace"), "strace")
    write(
        toy("Paid", stop__env_steps=1000),
        method="population",
        samples=2,
        rounds=2,
        factor=2,
        redraw=0,
        search={"env.kwargs.pay": {"uniform": [0.01, 100]}},
        start={"env.kwargs.pay": {"uniform": [1, 10]}},
    )
    r2d2("sweep", "s.yaml", prefix=[*loopback_only(), *STRACE])
    trace = Path("trace").read_text()
    assert "connect(" in trace and beyond_loopback(trace) == []
    better, worse = sorted(table("trials"), key=lambda row: row["copied"])
    assert worse["copied"] == f"{Path(better['run']).name}-round-1" and not better["copied"]
    assert round(float(worse["score"]) / float(better["score"]), 3) in (0.5, 2)
    assert records(worse["run"])[0] == records(better["run"])[0]
    assert 1000 <= int(worse["env_steps"]) < 1100
    assert "Sweeping" not in r2d2("sweep", "s.yaml").stderr  # Nothing is left to do.


def test_trials_are_scored_alike_and_a_deleted_one_runs_again():
    """Training pays 1 and evaluation 5. The clone neither plays nor evaluates as it trains."""
    r2d2("record", "--random", f"{TOYS}:Paid", "--episodes=8", "--out=demos", "--format=npz")
    config = toy("Paid", stop__updates=3, demos__path="demos", eval__env_kwargs={"pay": 5})
    write(config, search={"agent.name": ["impala", "bc"]})
    r2d2("sweep", "s.yaml", prefix=loopback_only())
    assert [row["score"] for row in table("trials")] == ["5.0", "5.0"]
    shutil.rmtree(FOLDER / "trial-1-seed-1")
    r2d2("sweep", "s.yaml", prefix=loopback_only())
    assert records(FOLDER / "trial-1-seed-1")
    write(config, search={"agent.name": ["impala"]}, seeds=3)
    assert "a seed, or a number of them" in r2d2("sweep", "s.yaml", code=2).stderr
