"""Our IMPALA. Where the aim is to learn, it has nothing but its defaults."""

import json
import subprocess
import sys
import time
from pathlib import Path

import common

IDS = {"cartpole": "CartPole-v1", "batch": "CartPole-v1", "breakout": "MinAtar/Breakout-v1"}
R2D2 = [sys.executable, "-m", "r2d2"]


def main() -> None:
    job = common.job()
    progress, run = common.Progress(job["folder"]), Path(job["folder"], "run")
    config = [f"env.id={IDS[job['workload']]}"] if job["workload"] in IDS else ["pong-impala"]
    settings = {"agent.name": "impala", "seed": job["seed"], "log.every_seconds": 0.5}
    overrides = [f"{key}={json.dumps(value)}" for key, value in (settings | job["layout"]).items()]
    process = subprocess.Popen([*R2D2, "train", *config, *overrides, "--run-dir", run])
    while process.poll() is None and not (run / "metrics.jsonl").exists():
        time.sleep(0.1)
    with (run / "metrics.jsonl").open() as lines:
        while process.poll() is None:
            time.sleep(0.1)
            for record in map(json.loads, lines.readlines()):
                full = record["episodes"] >= 100
                progress.trained(record["env_steps"], record["train_return"] if full else None)
    scored = subprocess.check_output([*R2D2, "eval", run, "--seed=9000", "--json"])
    Path(job["folder"], "score.json").write_bytes(scored)
    time.sleep(60)  # The benchmark ends it.


if __name__ == "__main__":
    main()
