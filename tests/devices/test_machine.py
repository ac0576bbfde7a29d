import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Discrete

from r2d2.config.load import load_config
from r2d2.data.spaces import describe
from r2d2.devices import machine
from r2d2.devices.device import choose_device, naming_what_to_lower
from r2d2.errors import InputError, RunError
from r2d2.policy.runtime import make_runtime
from r2d2.ranks.group import Group
from r2d2.run.assembly.placement import learners_cores
from r2d2.run.assembly.plan import make_plan
from tests.helpers import toy
from tests.parts import pipeline


def test_a_schedulers_limits_are_respected(monkeypatch, tmp_path):
    (tmp_path / "job/step").mkdir(parents=True)
    files = {"own": "0::/job/step", "job/step/cpu.max": "max 100000", "job/cpu.max": "50000 100000"}
    for name, text in (files | {"job/memory.max": "9000000000"}).items():
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIP", tmp_path / "own")
    assert machine.cores() == 1 and machine.free_memory() < 9e9


@pytest.mark.skipif(bool(tf.config.list_physical_devices("GPU")), reason="the GPU works")
def test_a_gpu_that_tensorflow_cannot_use_stops_the_run(monkeypatch):
    monkeypatch.setattr(machine.pynvml, "nvmlInit", lambda: None)
    monkeypatch.setattr(machine.pynvml, "nvmlDeviceGetCount", lambda: 1)
    assert choose_device("auto", None, Group()) == "CPU:0"  # The user has hidden it.
    with pytest.raises(InputError, match="there is none"):
        choose_device("gpu", None, Group())
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES")
    with pytest.raises(InputError, match=r"There is a GPU, but .*learner\.device=cpu"):
        choose_device("auto", None, Group())
    assert choose_device("cpu", None, Group()) == "CPU:0"


def test_a_rank_keeps_its_variables_and_batches_on_its_own_device():
    group = Group()
    group.local_rank = 1
    with pipeline(toy("Counting"), group=group) as parts:
        state = parts.state
        parts.learner.feed.next(0)
        assert parts.step().applied
        variables = [*state.agent.model.trainable, *state.optimizers.variables().values()]
        assert {variable.value.device[-5:] for variable in variables} == {"CPU:1"}
        operations = parts.step.concrete.graph.get_operations()
        assert [op.device[-5:] for op in operations if op.type == "Unstage"] == ["CPU:1"]


@pytest.mark.parametrize(("size", "count"), [(1, 3), (2, 1), (3, 7), (5, 0)])
def test_shares_add_up_to_the_totals(size, count):
    config, shares = load_config("cartpole-impala", [f"actors.count={count}", "actors.envs=32"]), []
    for rank in range(size):
        group = Group()
        group.rank, group.size = rank, size
        shares.append(make_plan(config, group, "CPU:0"))
    envs = sorted(index for share in shares for actor in share.actors for index in actor)
    assert envs == list(range(32 * max(count, 1)))
    assert sum(share.batch_size for share in shares) == 32
    assert sum(len(share.actors) for share in shares) == max(count, size)


def test_actors_infer_on_the_device_that_they_are_given():
    with pipeline(toy("Counting", network__core="none")) as parts:
        graph, flat = parts.graph.first, parts.learner.publisher.flat_weights()
    here, there = make_runtime(graph), make_runtime(graph, "CPU:1")
    inputs = {name: field.zeros(2) for name, field in there.inputs.items()}
    for runtime in here, there:
        runtime.set_weights(flat)
    assert there._weights.device.endswith("CPU:1")
    found = there.run(inputs)
    for name, expected in here.run({name: inputs[name] for name in here.inputs}).items():
        np.testing.assert_equal(found[name], expected)
    with pytest.raises(InputError, match=r"no GPU:0 .*actors\.device=cpu"):
        make_runtime(graph, "GPU:0")


@pytest.mark.parametrize(
    ("own", "parent", "slurm", "cores"),
    [
        (range(32), range(32), None, 8),  # horovodrun
        (range(8, 16), range(64), 32, 8),  # srun --cpus-per-task=8, on half a node
        (range(32), range(64), 32, 8),  # srun --cpus-per-gpu=8
        (range(64), range(64), 32, 8),  # Slurm that confines nothing
        (range(16), range(32), None, 8),  # mpirun, which binds two ranks to each socket
        (range(1), range(32), None, 1),
    ],
)
def test_cores_are_divided_among_four_ranks_once(own, parent, slurm, cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: set(parent if pid else own))
    monkeypatch.setattr(machine, "MEMBERSHIP", Path("none"))
    if slurm:
        monkeypatch.setenv("SLURM_STEP_ID", "0")
        monkeypatch.setenv("SLURM_CPUS_ON_NODE", str(slurm))
    assert machine.cores(4) == cores


@pytest.mark.slow
def test_full_memory_names_what_to_lower():
    with pytest.raises(RunError, match=r"OOM when.*learner\.batch_size"), naming_what_to_lower():
        tf.zeros([2**45]) + 1


@pytest.mark.parametrize(
    ("settings", "cores"),
    [
        ({}, 1),
        ({"agent.name": "r2d2"}, 2),
        ({"network.core_size": 256}, 2),
        ({"actors.count": 0}, 2),
        ({"actors.lockstep": True}, 2),
    ],
)
def test_the_learner_leaves_cores_to_actors_that_are_as_busy(settings, cores):
    config = load_config({"env.id": "CartPole-v1", "agent.name": "impala"} | settings)
    plan = make_plan(config, Group(), "CPU:0")._replace(cores=2)
    spec = describe(Box(-1, 1, (4,)), Discrete(2), config.env, False, 1)
    assert learners_cores(config, plan, [spec]) == cores


@pytest.mark.slow
def test_a_run_sets_its_threads_after_it_has_seen_the_spaces():
    program = (
        "import r2d2, r2d2.run.assembly.assemble as a, tensorflow as tf;"
        "a.learners_cores = lambda *_: 5;"
        f"r2d2.train({toy('Counting', stop__updates=1)!r});"
        "print(tf.config.threading.get_intra_op_parallelism_threads())"
    )
    assert subprocess.check_output([sys.executable, "-c", program]).split()[-1] == b"5"
