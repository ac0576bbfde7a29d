"""Asynchronous learners, on three hosts that are network namespaces. It needs root and sshd.

The first host has the command and the store. Each of the others has a learner and an actor.
"""

import argparse
import contextlib
import json
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import psutil
from runs import Run

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from tests.cluster.lab import ADDRESSES, NAMES, Lab
from tests.helpers import ROOT
from tests.processes import started, wait_until

PRESETS = "cartpole-hidden-impala", "cartpole-r2d2"
CLUSTER = {"ray.address": f"{ADDRESSES['alpha']}:6379", "actors.count": 2, "log.every_seconds": 1}
ASYNC = {"learner.mode": "async", "learner.count": 2}
# Large enough that an update's time is its arithmetic, as on a GPU host.
HEAVY = {"network.core_size": 128, "learner.threads": 1, "eval.every": None, "stop.score": None}
SLICE, SLOWER, SLOWED_SECONDS = 0.004, 4, 20


class Hosts:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        self.lab = lab = Lab(root, stack)
        self.idle = {name: lab.pids_on(name) for name in NAMES}
        nodes = [f"{ADDRESSES[name]}:{cpus}" for name, cpus in zip(NAMES, (0, 2, 1), strict=True)]
        cluster = started([*lab.on("alpha"), ROOT / "launch/ray-cluster.sh", *nodes])
        stack.callback(stop, stack.enter_context(cluster))
        for name in NAMES:
            wait_until(lambda name=name: self.find(name, "raylet/raylet"))
        time.sleep(3)

    def run(self, folder: Path, preset: str, settings: dict[str, Any], *launcher: str) -> Run:
        run = Run(folder, preset, CLUSTER | settings)
        run.launcher = [*self.lab.on("alpha"), *launcher]
        return run

    def find(self, host: str, title: str) -> list[psutil.Process]:
        found = []
        for pid in self.lab.pids_on(host):
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                found += [process] * (title in " ".join(process.cmdline()[:4]))
        return found


def stop(process: Any) -> None:
    process.send_signal(signal.SIGINT)
    process.wait(60)


@contextlib.contextmanager
def slowed(process: psutil.Process) -> Iterator[None]:
    """The process stands still for three slices of time in four."""
    done = threading.Event()

    def throttle() -> None:
        with contextlib.suppress(ProcessLookupError):
            began, ran = time.monotonic(), 0.0
            while not done.is_set():
                resumed = time.monotonic()
                time.sleep(SLICE)
                os.kill(process.pid, signal.SIGSTOP)
                ran += time.monotonic() - resumed  # A sleep often lasts longer than was asked.
                time.sleep(max(0, began + SLOWER * ran - time.monotonic()))
                os.kill(process.pid, signal.SIGCONT)

    threading.Thread(target=throttle).start()
    try:
        yield
    finally:
        done.set()


def steps(hosts: Hosts, folder: Path, seed: int) -> Iterator[dict[str, Any]]:
    """To a confirmed score of 475."""
    for preset in PRESETS:
        for name, mode in ("one", {}), ("async", ASYNC):
            settings = {"seed": seed, "stop.score": 475, "stop.env_steps": 600_000} | mode
            run = hosts.run(folder / f"{preset}-{name}", preset, settings)
            summary = run.finish()
            ages = [x["async/staleness"] for x in run.records() if "async/staleness" in x]
            found = {key: summary[key] for key in ("env_steps", "stopped_by")}
            found["staleness"] = sum(ages) / max(len(ages), 1)
            yield {"run": run.folder.name, **found, "score": run.score()}


def slow(hosts: Hosts, folder: Path, seed: int) -> Iterator[dict[str, Any]]:
    """One learner is slowed for a while, which is timed. The run then goes on to its end."""
    horovod = ["horovodrun", "--gloo", "-np", "2", "-H", "beta:1,gamma:1"]
    horovod += ["--network-interface", "eth0"]
    for name, mode, launcher in ("async", ASYNC, []), ("allreduce", {}, horovod):
        settings = {"seed": seed, "stop.env_steps": 100_000} | HEAVY | mode
        run = hosts.run(folder / name, "cartpole-r2d2", settings, *launcher)
        with run.started() as process:
            run.wait_until(lambda run=run: run.latest("updates"))
            found = hosts.find("gamma", "-m r2d2 train" if launcher else "ray::Learner")
            with slowed(max(found, key=lambda x: x.memory_info().rss)):
                time.sleep(2)
                before = len(run.records())
                time.sleep(SLOWED_SECONDS)
                first, *_, last = run.records()[before:]
            process.wait()
        rate = (last["updates"] - first["updates"]) / (last["seconds"] - first["seconds"])
        yield {"run": name, "updates_per_second": rate, "score": run.score()}


def kills(hosts: Hosts, folder: Path, seed: int) -> Iterator[dict[str, Any]]:
    """Each comes when the run has got over the one before."""
    settings = {"seed": seed, "stop.score": None} | ASYNC
    run = hosts.run(folder / "run", "cartpole-r2d2", settings | {"eval.every": 1000})

    def whole(**restarts: int) -> None:
        counted = lambda: all(run.latest(f"{k}_restarts") >= n for k, n in restarts.items())  # noqa: E731
        run.wait_until(lambda: counted() and run.latest("async/learners") == 2)
        updates = run.latest("updates")
        run.wait_until(lambda: run.latest("updates") > updates + 50)

    with run.started() as process:
        whole()
        hosts.find("beta", "ray::Learner")[0].kill()
        whole(learner=1)
        hosts.find("alpha", "ray::OptimizerStore")[0].kill()
        whole(store=1)
        hosts.lab.kill("beta", hosts.idle["beta"])
        code = process.wait()
    counts = {key: x for key, x in run.records()[-1].items() if key.endswith(("restarts", "steps"))}
    yield {"exit": code, **counts, "score": run.score()}


def main() -> None:
    parts = {part.__name__: part for part in (steps, slow, kills)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the runs; one that has a result is skipped")
    parser.add_argument("--parts", nargs="+", choices=list(parts), default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    for name in options.parts:
        for seed in options.seeds:
            folder = options.folder.resolve() / f"{name}-{seed}"
            if not (result := folder / "result.json").exists():
                with contextlib.ExitStack() as stack:
                    result.write_text(json.dumps(list(parts[name](Hosts(stack), folder, seed))))
            print(f"{name}, seed {seed}: {result.read_text()}", flush=True)


if __name__ == "__main__":
    main()
