"""Asynchronous learners on a real Ray."""

import json
import signal
from pathlib import Path

import psutil
import pytest

from r2d2 import train
from tests.helpers import toy
from tests.processes import R2D2, alive, loopback_only, overrides, started, titled, wait_until
from tests.run_folders import arrays_of, records, scored, summary

pytestmark = pytest.mark.cluster


def latest(name):
    return (records("a") or [{}])[-1].get(name) or 0


def test_a_run_changes_its_mode_and_outlives_its_learners_and_its_store():
    settings = toy("Counting", agent__name="r2d2", network__core="none", log__every_seconds=0.2)
    train(settings | {"stop.updates": 5, "optimizer.learning_rate": 0.01}, run_dir="a")
    changes = {"learner.mode": "async", "learner.count": 2, "learner.update_timeout": 15}
    changes |= {"stop.updates": 10**6, "learner.max_staleness": 1}
    command = [*loopback_only(), *R2D2, "train", "--resume", "a", *overrides(changes)]
    with Path("log").open("w") as log, started(command, stdout=log) as process:

        def goes_on_after(**counts):
            wait_until(lambda: all(latest(k) == n for k, n in counts.items()), 120, process)
            updates = latest("updates")
            wait_until(lambda: latest("updates") > updates + 30, 120, process)

        goes_on_after(**{"async/learners": 2})
        frozen, killed = titled(process, "ray::Learner")
        frozen.suspend()
        goes_on_after(learner_restarts=0)  # The other does not wait for it.
        goes_on_after(learner_restarts=1)
        for victim in killed, *titled(process, "ray::OptimizerStore"):
            victim.kill()
        goes_on_after(learner_restarts=2, store_restarts=1, **{"async/learners": 2})
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 143
        wait_until(lambda: not alive([frozen, *family]), 30)
    assert "learner.update_timeout" in Path("log").read_text()
    assert max(record.get("async/max_staleness", 0) for record in records("a")) == 1
    counts, arrays = [record["updates"] for record in records("a")], arrays_of("a")
    assert counts == sorted(counts) and arrays["updates"] == counts[-1] == summary("a")["updates"]
    assert counts[-1] / 3 < arrays["optimizer.0"] <= counts[-1]  # Adam's steps, less the lost ones.
    assert json.loads(Path("a/starts.json").read_text())[1]["updates"] == 5

    ended = train(None, {"learner.mode": "allreduce", "stop.updates": counts[-1] + 3}, "a")
    assert ended["updates"] == arrays_of("a")["updates"] == counts[-1] + 3
    assert len(scored("a", "--episodes=4")["returns"]) == 4
