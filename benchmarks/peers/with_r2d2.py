"""Our agents. Except on Pong, they have nothing but their defaults."""

import json
import subprocess
import sys
import time
from pathlib import Path

import common

R2D2 = [sys.executable, "-m", "r2d2"]


def main() -> None:
    job = common.job()
    progress, run = common.Progress(job["folder"]), Path(job["folder"], "run")
    name, agent = common.TASKS.get(job["workload"], (None, "impala"))
    config = [f"env.id={name}"] if name else ["pong-impala"]
    settings = {"agent.name": agent, "seed": job["seed"], "log.every_seconds": 0.5}
    settings |= {"log.window": job["window"]}
    overrides = [f"{key}={json.dumps(value)}" for key, value in (settings | job["layout"]).items()]
    process = subprocess.Popen([*R2D2, "train", *config, *overrides, "--run-dir", run])
    while process.poll() is None and not (run / "metrics.jsonl").exists():
        time.sleep(0.1)
    with (run / "metrics.jsonl").open() as file:
        unfinished = ""
        while process.poll() is None:
            time.sleep(0.1)
            *lines, unfinished = (unfinished + file.read()).split("\n")
            for record in map(json.loads, lines):
                mean = record["train_return"] if record["episodes"] >= job["window"] else None
                progress.trained(record["env_steps"], mean)
                if job["goal"] and mean is not None and mean >= job["goal"]:
                    subprocess.run([*R2D2, "stop", run], check=False)  # It may have stopped.
    scored = subprocess.check_output([*R2D2, "eval", run, "--seed=9000", "--json"])
    Path(job["folder"], "score.json").write_bytes(scored)
    time.sleep(60)  # The benchmark ends it.


if __name__ == "__main__":
    main()
