"""Compares a long run that widens with one that keeps its first shape, by time and by steps.

The two tasks share the machine. The command goes on where it stopped.
"""

import argparse
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from runs import Run

STEPS = 10_000_000
TASKS = {"LunarLander-v3": "impala", "popgym-NoisyPositionOnlyCartPoleEasy-v0": "ppo"}


def compare(folder: Path, task: str, seed: int) -> None:
    settings = {"env.id": task, "seed": seed, "stop.env_steps": STEPS, "learner.threads": 1}
    settings["eval.at_end"] = False
    agent, file = f"agent.name={TASKS[task]}", folder / f"{task}-{seed}.json"
    wide = Run(folder / f"{task}-{seed}-wide", agent, settings)
    narrow = Run(folder / f"{task}-{seed}-narrow", agent, settings | {"learner.widen_at": []})
    found = json.loads(file.read_text()) if file.exists() else {}
    for name, run in ("widened", wide), ("same time", narrow), ("same steps", narrow):
        if name not in found:
            seconds = found["widened"]["seconds"] if name == "same time" else None
            summary = run.finish({"stop.seconds": seconds})
            found[name] = {key: round(summary[key]) for key in ("seconds", "env_steps")}
            found[name]["score"] = run.score()
            file.write_text(json.dumps(found))
        print(task, name, found[name], flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda task: compare(options.folder, task, options.seed), TASKS))


if __name__ == "__main__":
    main()
