"""The launch scripts, across hosts that share no disk, and on Slurm."""

import contextlib
import json
import re
import shutil
import signal
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.cluster.lab import ADDRESSES, NAMES
from tests.helpers import ROOT, toy
from tests.processes import need, overrides, started, wait_until
from tests.run_folders import records, summary

pytestmark = pytest.mark.cluster
ALPHA, BETA, GAMMA = ADDRESSES.values()


def processes(lab, name):
    found = []
    for pid in lab.pids_on(name):
        with contextlib.suppress(psutil.Error):
            found.append(" ".join(psutil.Process(pid).cmdline()))
    return found


def test_two_hosts_train_with_actors_on_a_third_then_stop_and_resume(lab):
    # Only the first host has the config and the simulator. Its folder's name must stay text.
    for name in "corridor.py", "corridor.yaml":
        shutil.copy(ROOT / "examples" / name, lab.root / "alpha")
    run_dir = "my run; $(touch oops)"
    run, idle = lab.root / "alpha" / run_dir, {name: lab.pids_on(name) for name in NAMES}
    nodes = [ROOT / "launch/ray-cluster.sh", f"{ALPHA}:0", f"{BETA}:0", f"{GAMMA}:2"]
    train = [
        *lab.on("alpha"),
        "API_TOKEN=hush-hush",
        ROOT / "launch/ssh.sh",
        "alpha:1,beta:1",
        "eth0",
    ]
    train += [run_dir, "corridor.yaml", f"ray.address={ALPHA}:6379", "actors.count=2"]
    train += ["learner.xla=false"]

    with started([*lab.on("alpha"), *nodes]) as cluster:
        for name in NAMES:
            wait_until(lambda name=name: "raylet/raylet" in str(processes(lab, name)), 90, cluster)
        with started([*train, "stop.score=null", "log.every_seconds=0.5"]) as process:
            wait_until(lambda: records(run) and records(run)[-1]["updates"] > 10, 200, process)
            seen = {name: processes(lab, name) for name in NAMES}
            process.send_signal(signal.SIGINT)
            printed = process.communicate(timeout=60)[0]
        assert process.returncode == 130 and "Rank 1 on beta" in printed, printed
        assert [sum(x.startswith("ray::Worker") for x in seen[name]) for name in NAMES] == [0, 0, 2]
        assert "ray::ParameterStore" in str(seen["alpha"])
        token = (lab.root / "alpha/.ray/auth_token").read_text()
        assert len(token) == 64 and token not in str(seen) and "hush-hush" not in str(seen)
        stopped = summary(run)
        assert stopped["stopped_by"] == "request"

        with started([*train, "log.window=3000"]) as process:
            printed = process.communicate(timeout=200)[0]
        assert process.returncode == 0 and "Resuming" in printed, printed
        assert json.loads((run / "starts.json").read_text())[1]["updates"] == stopped["updates"]
        assert summary(run)["stopped_by"] == "stop.score"
        lose_a_node_and_then_the_learner(lab, idle["gamma"])
        lab.kill("beta", spared=lab.pids_on("beta"))  # A silent host must not hold up the end.
        cluster.send_signal(signal.SIGINT)
        assert cluster.wait(60) == 130
        lab.revive("beta")
    assert not (lab.root / "beta" / run_dir).exists() and not list(lab.root.glob("*/oops"))
    wait_until(lambda: all(lab.pids_on(name) <= idle[name] for name in NAMES), 30)


def lose_a_node_and_then_the_learner(lab, idle):
    run, log = lab.root / "alpha/other", Path("log")
    train = ["r2d2", "train", "corridor.yaml", f"ray.address={ALPHA}:6379", "--run-dir", "other"]
    train += ["actors.count=2", "stop.score=null", "log.every_seconds=0.5", "learner.xla=false"]
    train += ["stop.env_steps=1e9"]
    node = ["r2d2", "ray-node", "--ip", GAMMA, "--join", f"{ALPHA}:6379", "--cpus", 2]

    def workers():
        return [sum(x.startswith("ray::Worker") for x in processes(lab, name)) for name in NAMES]

    def goes_on_after(text):
        wait_until(lambda: text in log.read_text(), 120, learner)
        before = records(run)[-1]["updates"]
        wait_until(lambda: records(run)[-1]["updates"] > before + 20, 120, learner)

    with log.open("w") as file, started([*lab.on("alpha"), *train], stdout=file) as learner:
        wait_until(lambda: records(run) and records(run)[-1]["updates"], 120, learner)
        lab.kill("gamma", idle)
        lab.revive("gamma")
        goes_on_after("goes on with 1 of 2 actors")
        # Until Ray knows that the host is lost, it may send a replacement there too.
        assert sum(workers()) == 1 and records(run)[-1]["actor_restarts"] >= 2
        with started([*lab.on("gamma"), *node]) as replacement:
            goes_on_after("All 2 actors are back")
            wait_until(lambda: workers() == [0, 0, 2], 60, learner)
            learner.kill()
            wait_until(lambda: workers() == [0, 0, 0], 60, replacement)


def test_ranks_end_when_a_host_falls_silent_and_the_script_resumes_on_the_one_left(lab):
    run, idle = lab.root / "alpha/run", lab.pids_on("beta")
    settings = toy("Counting", network__core="none", log__every_seconds=0.2, stop__updates=10**6)
    script = [*lab.on("alpha"), "HOROVOD_GLOO_TIMEOUT_SECONDS=20", "R2D2_RESTARTS=1"]
    script += [ROOT / "launch/ssh.sh", "alpha:1,beta:1", "eth0", "run"]
    script += overrides(settings | {"checkpoint.every_seconds": 0.5})

    def starts():
        return json.loads((run / "starts.json").read_text())

    with started(script) as process:
        wait_until(lambda: len(list(run.glob("checkpoints/0*"))) > 2, 120, process)
        lab.kill("beta", idle)
        wait_until(lambda: starts()[1:], 120, process)
        wait_until(lambda: records(run)[-1]["updates"] > starts()[1]["updates"] + 20, 60, process)
        for pid in lab.pids_on("alpha"):
            with contextlib.suppress(psutil.Error):
                if (own := psutil.Process(pid)).name() == "r2d2" and own.environ().get(
                    "HOROVOD_RANK"
                ):
                    own.kill()
        printed = process.communicate(timeout=60)[0]
    assert process.returncode == 1 and starts()[1]["updates"] and len(starts()) == 2, printed
    assert "beta is lost" in printed and printed.count("The run failed. Restart") == 1


SLURM = """\
ClusterName=lab
SlurmctldHost=alpha
SlurmUser=root
AuthInfo=socket={root}/munge,cred_expire=8
StateSaveLocation={root}/state
SlurmdSpoolDir={root}/spool
SlurmctldPidFile={root}/ctld.pid
SlurmdPidFile={root}/d.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
GresTypes=gpu
MpiDefault=none
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=alpha CPUs=2 Sockets=1 CoresPerSocket=2 ThreadsPerCore=1 Gres=gpu:2
PartitionName=all Nodes=alpha Default=YES
"""


@contextlib.contextmanager
def running_slurm(lab):
    """Gives a function that runs a command on the node. Two made-up GPUs can be asked for."""
    need(shutil.which("slurmd"), "Slurm")
    root = lab.root
    (root / "slurm.conf").write_text(SLURM.format(root=root))
    (root / "gres.conf").write_text("Name=gpu File=/dev/null\nName=gpu File=/dev/zero\n")
    host = [*lab.on("alpha"), f"SLURM_CONF={root}/slurm.conf"]

    def slurm(*command):
        return subprocess.run([*host, *map(str, command)], capture_output=True, text=True).stdout

    slurm("mungekey", "--keyfile", root / "munge.key")
    files = [f"--{kind}-file={root}/munge.{kind}" for kind in ("key", "pid", "seed")]
    with contextlib.ExitStack() as stack:
        stack.enter_context(started([*host, "munged", "-Ff", f"--socket={root}/munge", *files]))
        wait_until(Path(root, "munge").exists, 20)
        daemons = [
            stack.enter_context(started([*host, name, "-D"])) for name in ("slurmctld", "slurmd")
        ]
        wait_until(lambda: "idle" in slurm("sinfo"), 60, daemons[1])
        yield slurm


def test_under_slurms_binding_the_actors_have_all_of_the_jobs_cores(lab):
    node = lab.root / "alpha"
    settings = toy("Bound", stop__updates=2, network__core="none", learner__device="cpu")
    settings |= {"actors.count": None, "actors.runtime": "onnx", "actors.envs": 1}
    settings["eval.at_end"] = False  # Its environments would note their cores too.
    with running_slurm(lab) as slurm:

        def job(name, *flags):
            script = [ROOT / "launch/slurm.sh", name, *overrides(settings)]
            slurm("sbatch", "--wait", f"--output={name}.log", *flags, *script)
            assert (node / name / "summary.json").exists(), (node / f"{name}.log").read_text()
            cores = [file.read_text().split() for file in sorted(node.glob("cores-*"))]
            for file in node.glob("cores-*"):
                file.unlink()
            return cores

        first, second = job("bound", "--ntasks=2", "--cpus-per-task=1")
        assert len(first) == len(second) == 1 and first != second
        for name, *flags in ("gpu", "--gpus=1", "--cpus-per-gpu=2"), ("whole", "--exclusive"):
            assert {*first, *second} <= {*job(name, "--ntasks=1", *flags)[0]}


def test_the_slurm_script_trains_two_ranks_through_three_jobs(lab):
    root, run = lab.root, lab.root / "alpha/run"
    with running_slurm(lab) as slurm, contextlib.ExitStack() as stack:
        arguments = [ROOT / "launch/slurm.sh", "run", "cartpole-r2d2", "log.every_seconds=0.5"]
        arguments += ["actors.count=0", "learner.xla=false", "eval.every=null"]
        arguments += ["actors.runtime=tensorflow", "network.core=none"]
        arguments += ["stop.score=null", "stop.env_steps=1e9"]
        job = slurm("sbatch", "--parsable", "--ntasks=2", "--output=log", *arguments).strip()
        stack.callback(slurm, "scancel", job)
        log = root / "alpha/log"

        def trains_after(stop):
            assert "FAILED" not in slurm("scontrol", "show", "job", job), log.read_text()
            return any(record["updates"] > stop["updates"] + 10 for record in records(run))

        stops = [{"updates": 0}]
        for restarts in 1, 2:
            wait_until(lambda: trains_after(stops[-1]), 150)
            slurm("scancel", "--batch", "--signal=USR1", job)  # As before the time limit.
            wait_until(lambda n=restarts: f"Restarts={n}" in slurm("scontrol", "show", "job", job))
            stops.append(summary(run))
        wait_until(lambda: trains_after(stops[-1]), 150)
        slurm("r2d2", "stop", "run")
        wait_until(lambda: "COMPLETED" in slurm("scontrol", "show", "job", job), 60)
    starts = json.loads((run / "starts.json").read_text())
    assert [start["updates"] for start in starts] == [stop["updates"] for stop in stops]
    assert log.read_text().count("Rank 0 on alpha") == log.read_text().count("Rank 1 on alpha") == 3
    assert log.read_text().count("Replay is back") == 2 and "missing" not in log.read_text()
    steps = [record["env_steps"] for record in records(run)]
    assert steps == sorted(steps)


def test_no_command_line_holds_the_key_of_the_search_for_an_interface(lab):
    need(shutil.which("strace"), "strace")
    trace = lab.root / "commands"
    watched = ["strace", "-f", "-qq", "-s", "100000", "-e", "trace=execve", "-o", trace]
    launch = [
        "r2d2",
        "horovodrun",
        "-np",
        "2",
        "-H",
        "alpha:1,beta:1",
        "--disable-cache",
        "hostname",
    ]
    done = subprocess.run([*lab.on("alpha"), *watched, *launch], capture_output=True, text=True)
    assert done.returncode == 0 and ":alpha" in done.stdout and ":beta" in done.stdout, done.stderr
    commands = trace.read_text()
    assert "horovod.runner.task_fn" in commands
    assert not re.search(r"gA[SVW][A-Za-z0-9+/]{100}", commands)  # A long pickle, in base64.
