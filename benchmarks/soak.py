"""How memory, threads and open files change over a long run with replay full."""

import argparse
import contextlib
import time
from pathlib import Path

import numpy as np
import psutil
from runs import SIMULATORS, Run

WARM_UP, WINDOW = 300, 120


def usage(learner: psutil.Process) -> np.ndarray:
    """The threads and open files of all the run's processes."""
    total = np.zeros(2)
    for process in [learner, *learner.children(recursive=True)]:
        with contextlib.suppress(psutil.Error):
            total += process.num_threads(), process.num_fds()
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--minutes", type=int, default=30)
    parser.add_argument("--pace", type=float, default=0, help="seconds of sleep in each step")
    options = parser.parse_args()
    settings = {
        "env.id": "MinAtar/Breakout-v1",
        "env.wrappers": [{f"{SIMULATORS}:Slow": {"step": options.pace}}],
        "network.torso": "conv",  # It is cheap, so that the run makes many updates.
        "replay.capacity": 20_000,
        "checkpoint.every_seconds": 20,
        "eval.episodes": 8,
        "stop.score": None,
        "stop.env_steps": None,
        "stop.seconds": 60 * options.minutes,
    }
    run, samples = Run(options.folder / "run", "cartpole-r2d2", settings), []
    with run.started() as process:
        while process.poll() is None:
            if WARM_UP <= (seconds := run.latest("seconds")) < 60 * options.minutes - 10:
                memory = run.latest("memory/learner_mb") + run.latest("memory/children_mb")
                samples.append([seconds, memory, *usage(process)])
            time.sleep(5)
    table = np.array(samples)
    np.savetxt(options.folder / "usage.txt", table, "%.1f", header="seconds MB threads files")
    early = table[table[:, 0] < WARM_UP + WINDOW].mean(0)
    late = table[table[:, 0] > table[-1, 0] - WINDOW].mean(0)
    held = min(x["replay/steps"] for x in run.records() if x["seconds"] >= WARM_UP)
    print(f"exit code {process.returncode}; replay held at least {held:,.0f} steps")
    print(f"{run.latest('env_steps'):,} steps and {run.latest('updates'):,} updates")
    for name, a, b in zip(("MB", "threads", "open files"), early[1:], late[1:], strict=True):
        print(f"{name:11} {a:7.1f} to {b:7.1f} ({b / a - 1:+.1%})")


if __name__ == "__main__":
    main()
