"""Two real ranks on one host."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import psutil
import pytest

import r2d2
from r2d2.data.segment import concatenate
from r2d2.storage import trees
from tests.cluster.rank_program import AGENTS, REPLAYING, settings_of
from tests.helpers import ROOT, toy
from tests.parts import pipeline, tensors_of
from tests.processes import GLOO, alive, loopback_only, overrides, started, wait_until
from tests.processes import r2d2 as command
from tests.run_folders import records, summary

pytestmark = pytest.mark.cluster


def test_two_ranks_train_one_model():
    """One launch serves many checks, as a launch is slow."""
    program = [sys.executable, "-m", "tests.cluster.rank_program"]
    subprocess.run([*loopback_only(), f"PYTHONPATH={ROOT}", *GLOO, *program], check=True)
    ranks_stay_bit_identical_and_reduce_to_the_whole_batchs_gradient()
    one_rank_and_two_make_the_same_updates_for_their_steps()
    ranks_agree_on_policies_pool_and_curriculum()
    assert agreed("limited")["coaches"]["multipliers"]["integral"] > 0
    assert agreed("exploring")["coaches"]["own"]["episodes"] > 0
    assert agreed("implicit")["variables"]["updates"] == 25
    measured = json.loads(Path("bench.json").read_text())
    assert measured["allreduce_share"] > 0 and measured["bytes_per_update"] == 4 * (40 + 12 * 3)


def ranks_stay_bit_identical_and_reduce_to_the_whole_batchs_gradient():
    for agent in AGENTS:
        first, last, segments, other = (
            [dict(np.load(f"{agent}/{rank}/{name}.npz")) for rank in (0, 1)]
            for name in ("first", "last", "segments", "other")
        )
        for pair in first, last, other:
            np.testing.assert_equal(*pair)
        assert last[0]["updates"] == 10 and set(segments[0]["stream"]).isdisjoint(
            segments[1]["stream"]
        )
        with pipeline(
            settings_of(agent), lambda state, first=first: state.restore(first[0])
        ) as parts:
            whole = parts.step.reduced_gradient(tensors_of(parts, concatenate(segments)))[0]
            np.testing.assert_array_equal(
                other[1]["actors_weights"], parts.learner.publisher.flat_weights()
            )
        tolerance = (2e-3 if agent == "half" else 1e-5) * np.abs(whole).max()
        np.testing.assert_allclose(other[0]["gradient"], whole, rtol=0, atol=tolerance)


def one_rank_and_two_make_the_same_updates_for_their_steps():
    alone = r2d2.train(REPLAYING, run_dir="one")

    def per_step(run, counter):
        first, *_, last = [record for record in records(run) if record["updates"]]
        assert 200 < first["env_steps"] < 330  # The minimum fill is a total, too.
        return (last[counter] - first[counter]) / (last["env_steps"] - first["env_steps"])

    for counter in "updates", "trained_steps":
        assert per_step("two", counter) == pytest.approx(per_step("one", counter), rel=0.02)
    assert summary("two")["episodes"] == pytest.approx(alone["episodes"], rel=0.4)


def agreed(kind):
    files = {file.name: file.read_bytes() for file in Path().glob(f"{kind}-*")}
    first, second = (trees.from_files(f"{kind}-{rank}", files) for rank in (0, 1))
    np.testing.assert_equal(first, second)
    return first


def ranks_agree_on_policies_pool_and_curriculum():
    first = agreed("coached")
    members = first["coaches"]["league"]["members"]
    assert [x["version"] for x in members] == [8, 16, 24] and members[0]["games"]
    assert first["coaches"]["curriculum"]["state"]["returns"][:, 0].all()


def test_it_widens_and_learns_under_open_mpi():
    launcher = [*loopback_only(), "horovodrun", "--mpi", "-np", "2", "--mpi-args=--oversubscribe"]
    done = command(
        "train",
        "cartpole-impala",
        "stop.score=100",
        "actors.count=0",
        "learner.xla=false",
        "learner.widen_at=[2000]",
        "network.core=none",
        "log.every_seconds=0",
        "--run-dir",
        "a",
        prefix=launcher,
    )
    assert done.stderr.count("allreduce MPI") == 2 and summary("a")["stopped_by"] == "stop.score"
    first_wide = next(x for x in records("a") if x["schedule/learner.batch_size"] == 128)
    assert first_wide["train_return"] < 50 and first_wide["env_steps"] < 6000
    assert len(list(Path("a/tensorboard").iterdir())) == 1


def test_a_stall_of_a_minute_is_survived_and_the_script_resumes_after_a_killed_rank():
    settings = toy("Slow", env__kwargs={"seconds": 62, "only": 1}, log__every_seconds=0.5)
    settings |= {"env.mask_key": None, "env.processes": False}  # No steps before the run's.
    settings |= {"actors.count": 2, "actors.runtime": "onnx"}
    script = [*loopback_only(), ROOT / "launch/one-host.sh", 2, "a", *overrides(settings)]
    with started(script) as process:
        wait_until(lambda: records("a") and records("a")[-1]["updates"] > 150, 200, process)
        stalled = [x["seconds"] for x in records("a") if not x["speed/updates_per_second"]]
        assert stalled[-1] - stalled[0] > 55
        family = psutil.Process(process.pid).children(recursive=True)
        ranks = [p for p in family if p.name() == "r2d2" and p.environ().get("HOROVOD_RANK") == "1"]
        ranks[0].send_signal(signal.SIGKILL)
        wait_until(lambda: not alive(family), 60)
        wait_until(lambda: len(json.loads(Path("a/starts.json").read_text())) == 2, 90, process)
