"""Real runs on the stand-in GPU of benchmarks/, which counts calls and computes nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.stand_in.build import environment
from tests.helpers import ROOT, TOYS, toy
from tests.processes import GLOO, loopback_only, overrides, r2d2
from tests.run_folders import records

pytestmark = pytest.mark.cluster


@pytest.fixture
def gpus(tmp_path):
    """A function from a number of GPUs to the variables of a host that has them."""
    host = {name: x for name, x in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"}
    host |= environment() | {"STAND_IN_LOG": str(tmp_path / "calls")}
    return lambda count: host | {"STAND_IN_GPUS": str(count)}


def contexts():
    """The GPUs that each process opened, for those that opened any."""
    logs = (file.read_text().splitlines() for file in Path().glob("calls.*"))
    return sorted(
        filter(None, ([x.split()[1] for x in log if x.startswith("context")] for log in logs))
    )


def test_an_update_stays_on_the_gpu(gpus):
    command = [sys.executable, ROOT / "benchmarks/gpu_counts.py", "env.id=CartPole-v1"]
    command += ["agent.name=impala", "optimizer.learning_rate={start: 1e-3, end: 0}"]
    printed = subprocess.check_output([*loopback_only(), *command], env=gpus(1), text=True)
    counts = json.loads(printed.splitlines()[-1])
    assert 50 < counts["launch"] / 5 <= 300  # For each of the update's optimizer steps.
    assert counts["launches_for_1000_steps"] <= 150
    assert counts["to_host"] <= 2 and counts["to_device"] == 1
    assert counts["conditions_fetched"] == 0 and counts["batch_is_pinned"]
    assert counts["batch_leaves_python_free"] and counts["batch_has_its_own_stream"]


def test_two_ranks_of_eight_open_one_gpu_each_and_nothing_else_opens_any(gpus):
    settings = toy("Spy", stop__updates=6, eval__every=2, network__core="none", actors__count=2)
    settings |= {"actors.runtime": "onnx", "learner.xla": None, "learner.epochs": 2}
    settings |= {"learner.widen_at": [40], "learner.batch_size": [4, 8]}
    done = r2d2(
        "train", *overrides(settings), "--run-dir=a", prefix=[*loopback_only(), *GLOO], env=gpus(8)
    )
    assert done.stderr.count("training on GPU:0") == 2 and contexts() == [["0"], ["1"]]
    assert "From step 40: batch 8" in done.stderr
    r2d2("export", "a", "--out=saved", env=gpus(8))
    assert contexts() == [["0"], ["1"]]


@pytest.mark.parametrize("transport", ["auto", "ray"])
def test_simulators_see_the_gpu_and_actors_in_tensorflow_leave_it_alone(transport, gpus):
    settings = toy("Spy", stop__updates=4, network__core="none", actors__count=1)
    arguments = [*overrides(settings | {"actors.transport": transport}), "--run-dir=a"]
    r2d2("train", *arguments, prefix=loopback_only(), env=gpus(1))
    last = records("a")[-1]
    assert last["episode/info/gpus_hidden"] == last["evaluation/info/gpus_hidden"] == 0
    assert contexts() == [["0"]]


def test_asynchronous_learners_get_a_gpu_each_and_their_store_none(gpus):
    settings = toy("Spy", stop__updates=6, network__core="none", learner__mode="async")
    arguments = [*overrides(settings | {"learner.xla": None}), "--run-dir=a"]
    done = r2d2("train", *arguments, prefix=loopback_only(), env=gpus(2))
    assert "Learners 2, each on its own GPU" in done.stderr and contexts() == [["0"], ["1"]]


def test_the_doctor_tries_an_allreduce_and_finds_what_a_first_run_would(gpus):
    done = r2d2("doctor", prefix=[*loopback_only(), *GLOO], env=gpus(1), code=1)
    assert "FAIL  ranks: There are more ranks than GPUs" in done.stdout
    assert "an allreduce on GPU:0 works with Gloo" in done.stdout
    assert "XLA with libdevice work" in done.stdout


def test_a_gpu_without_libdevice_is_refused_at_the_start_with_the_fix(gpus):
    environ = gpus(1) | {"XLA_FLAGS": "--xla_gpu_cuda_data_dir=none", "PATH": "/bin"}
    hidden = 'for x in /usr/local/cuda*/; do mount -t tmpfs none "$x"; done 2>/dev/null; exec "$@"'
    prefix = [*loopback_only(), "unshare", "--mount", "sh", "-c", hidden, "sh"]
    done = r2d2("train", "cartpole-impala", "actors.count=0", prefix=prefix, env=environ, code=2)
    assert "libdevice" in done.stderr and "--xla_gpu_cuda_data_dir" in done.stderr


def test_a_serial_run_on_a_gpu_asks_for_deterministic_ops(gpus):
    settings = toy("Frames", network__core="none", stop__updates=2, learner__xla=None)
    settings |= {"network.torso": "resnet", "eval.at_end": False}  # It pools.
    program = (
        f"import r2d2; r2d2.train({settings})\n"
        "from tensorflow.python.framework.config import is_op_determinism_enabled as on\n"
        "assert on()"
    )
    subprocess.run([*loopback_only(), sys.executable, "-c", program], env=gpus(1), check=True)


def test_inference_on_a_gpu_takes_one_copy_each_way_for_a_step_of_all_environments(gpus):
    command = [sys.executable, ROOT / "benchmarks/gpu_counts.py", f"env.id={TOYS}:Deaf"]
    command += ["agent.name=impala", "learner.epochs=1", "learner.minibatches=1"]
    command += ["actors.device=gpu", "actors.envs=32", "learner.batch_size=32"]
    command += ["learner.publish_every=1000"]
    printed = subprocess.check_output([*loopback_only(), *command], env=gpus(1), text=True)
    counts, steps = json.loads(printed.splitlines()[-1]), 20  # For each update.
    assert counts["to_device"] == steps + 1 and steps < counts["to_host"] <= steps + 2


def test_memes_update_stays_on_the_gpu(gpus):
    command = [sys.executable, ROOT / "benchmarks/gpu_counts.py", "env.id=CartPole-v1"]
    command += [
        "agent.name=meme",
        "sequence.length=4",
        "optimizer.name=adam",
        "learner.publish_every=1000",
    ]
    printed = subprocess.check_output([*loopback_only(), *command], env=gpus(1), text=True)
    counts = json.loads(printed.splitlines()[-1])
    assert counts["to_host"] <= 2 and counts["to_device"] == 1 and not counts["conditions_fetched"]


def test_a_large_network_acts_on_the_learners_gpu_with_one_copy_each_way_for_a_batch(gpus):
    settings = toy("Deaf", actors__count=2, actors__runtime="auto", stop__updates=12)
    settings |= {"network.core": "lstm", "network.core_size": 512, "learner.xla": False}
    settings |= {"actors.lockstep": True, "eval.at_end": False, "actors.device": "auto"}
    program = f"""
import os, r2d2
from r2d2.policy.on_device import DeviceRuntime
run, log = DeviceRuntime.run, f"{{os.environ['STAND_IN_LOG']}}.{{os.getpid()}}"
def counted(self, inputs):
    start = os.path.getsize(log)
    outputs = run(self, inputs)
    with open(log) as calls:
        calls.seek(start)
        copies = [x.split() for x in calls if x.startswith("to_")]
    print("batch", *(f"{{x[0]}}:{{x[2]}}" for x in copies))
    return outputs
DeviceRuntime.run = counted
r2d2.train({settings})
"""
    command = [*loopback_only(), sys.executable, "-c", program]
    printed = subprocess.check_output(command, env=gpus(1), text=True).splitlines()
    # Beside the first and the last, the learner loads and saves.
    batches = [line.split()[1:] for line in printed if line.startswith("batch")][25:45]
    assert len(batches) == 20 and contexts() == [["0"]]
    for copies in batches:
        sizes = dict(copy.split(":") for copy in copies)
        assert len(copies) == 2 and sizes.keys() == {"to_device", "to_host"}
        assert int(sizes["to_device"]) < 64 * 512  # The state of 64 rows is 8 times that.


def test_bench_times_inference_where_the_run_has_it(gpus):
    settings = toy("Deaf", actors__count=1, actors__device="gpu", network__core="none")
    arguments = [*overrides(settings | {"learner.xla": False}), "--seconds=1"]
    done = r2d2("bench", *arguments, prefix=loopback_only(), env=gpus(1))
    assert "The policy acts on GPU:0" in done.stderr and "was timed on GPU:0" in done.stdout
