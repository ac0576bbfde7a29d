"""The mirror and the trackers, against servers on loopback. Run it without any other network:

    unshare --net sh -c 'ip link set lo up && python benchmarks/services.py DIR kills'

`kills` kills a run again and again, deletes its folder, and resumes it from S3. `speed` times
CartPole with and without both trackers and the mirror.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path

import psutil
from runs import R2D2, Run

from r2d2.storage.remote import Remote, whole_checkpoints

sys.path.append(str(Path(__file__).resolve().parent.parent))
from tests import servers

URL = "s3://runs/killed"
SETTINGS = ["cartpole-r2d2", f"checkpoint.mirror={URL}", "checkpoint.every_seconds=0.5"]
SETTINGS += ["learner.xla=false", "actors.count=0", "actors.runtime=tensorflow"]  # To start soon.


def state(remote: Remote) -> tuple[int, bool]:
    """The updates of the newest whole checkpoint, and whether a later one is partly there."""
    names = remote.sizes()
    newest = ["", *whole_checkpoints(names)][-1]
    later = any(x.startswith("checkpoints/") and x.rpartition("/")[0] > newest for x in names)
    return int(newest.rpartition("-")[2] or -1), later


def kills(count: int) -> None:
    remote, chance, inside, saved = Remote(URL), random.Random(1), 0, None
    for number in range(count + 1):
        source = SETTINGS if saved is None else ["--resume", URL]
        with open("log", "w") as log:
            run = psutil.Popen([*R2D2, "train", *source, "--run-dir=run"], stdout=log, stderr=log)
        while state(remote)[0] <= (saved or 0):
            if run.poll() is not None:
                sys.exit(Path("log").read_text())
            time.sleep(0.5)
        began, said = json.loads(Path("run/starts.json").read_text())[-1], Path("log").read_text()
        if saved and (began["updates"] != saved or "Replay is back" not in said or "miss" in said):
            sys.exit(f"It began at update {began['updates']}, and {saved} was mirrored.\n{said}")
        time.sleep(chance.random())
        while number % 2 and not state(remote)[1]:
            time.sleep(0.01)
        run.kill()
        run.wait()
        time.sleep(0.5)  # The server finishes what it had been sent.
        saved, partly = state(remote)
        inside += partly and number < count
        shutil.rmtree("run")
        print(f"{number} resumes; update {saved} is mirrored", flush=True)
    print(f"All {count} resumed with replay. {inside} kills left a checkpoint partly uploaded.")
    print(subprocess.check_output([*R2D2, "eval", URL], text=True))


def speed(rounds: int) -> None:
    os.environ["WANDB_MODE"] = "offline"
    ratios = []
    with servers.mlflow_server():
        for seed in range(1, rounds + 1):
            on = {"log.trackers": ["mlflow", "wandb"], "checkpoint.mirror": f"s3://runs/{seed}"}
            rates = {}
            for name, changes in [("off", {}), ("on", on)][:: (-1) ** seed]:
                settings = {"seed": seed, "stop.env_steps": 1_500_000} | changes
                run = Run(Path(f"{name}-{seed}"), "cartpole-impala", settings)
                run.finish()
                first, *_, last = [x for x in run.records() if x["updates"] > 10]
                steps, seconds = (last[key] - first[key] for key in ("env_steps", "seconds"))
                rates[name] = steps / seconds
                print(f"seed {seed}, {name}: {rates[name]:,.0f} steps/s, {run.score()}", flush=True)
            ratios.append(rates["on"] / rates["off"])
    print(f"The median ratio is {statistics.median(ratios):.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("what", choices=("kills", "speed"))
    options = parser.parse_args()
    if set(psutil.net_if_addrs()) - {"lo"}:
        sys.exit(__doc__)
    options.folder.mkdir(parents=True)
    os.chdir(options.folder)
    with servers.s3():
        kills(20) if options.what == "kills" else speed(3)


if __name__ == "__main__":
    main()
