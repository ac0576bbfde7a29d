"""Our IMPALA, with the peers' network: it is not shown the previous action or reward."""

import json
import subprocess
import sys
import time
from pathlib import Path

import common


def main() -> None:
    job = common.job()
    progress, run = common.Progress(job["folder"]), Path(job["folder"], "run")
    settings = {
        "seed": job["seed"],
        "network.core_size": common.CORE[job["workload"]],
        "network.previous_action": False,
        "network.previous_reward": False,
        "optimizer.name": "adam",
        "sequence.length": common.LENGTH,
        "learner.batch_size": common.SEQUENCES,
        "stop.env_steps": None,
        "log.every_seconds": 0.5 if job["learn"] else 1,
    } | job["layout"]
    overrides = [f"{key}={json.dumps(value)}" for key, value in settings.items()]
    command = ["r2d2", "train", f"{job['workload']}-impala", *overrides, "--run-dir", run]
    process, metrics = subprocess.Popen([sys.executable, "-m", *command]), run / "metrics.jsonl"
    while process.poll() is None and not metrics.exists():
        time.sleep(0.1)
    with metrics.open() as lines:
        while process.poll() is None:
            time.sleep(0.05)
            for record in map(json.loads, lines.readlines()):
                full = record["episodes"] >= 100
                progress.trained(record["trained_steps"], record["train_return"] if full else None)


if __name__ == "__main__":
    main()
