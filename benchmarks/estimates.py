"""Sets `r2d2 estimate` against the truth, for ten checkpoints of a PPO run, from poor to good.

The logs are 200 episodes of the sixth. A true value is the mean of 300 episodes. The command goes
on where it stopped.
"""

import argparse
import csv
from pathlib import Path

import numpy as np
from runs import Run
from scipy import stats

from r2d2.data.datasets import read_episodes
from r2d2.storage import checkpoints
from r2d2.tools.estimate import estimate_value
from r2d2.tools.load import open_trained
from r2d2.tools.record import record_of

# The updates of the checkpoints.
TASKS = {
    "CartPole-v1": [1, 2, 3, 4, 6, 8, 11, 15, 22, 40],
    "Pendulum-v1": [5, 15, 24, 31, 38, 45, 53, 64, 85, 150],
}
LOGGED = 5


def episodes_of(checkpoint: Path, count: int, out: Path) -> Path:
    if not out.exists():
        record_of(open_trained(checkpoint), count, count, out, "npz")
    return out


def measure(task: str, seed: int, root: Path, results: Path) -> None:
    known = {(x["task"], int(x["seed"]), int(x["updates"])) for x in rows_in(results)}
    if not (wanted := [x for x in TASKS[task] if (task, seed, x) not in known]):
        return
    folder, settings = root / task / f"seed-{seed}", {"env.id": task, "seed": seed}
    # For the pace in TASKS.
    settings |= {"network.layer_norm": False, "optimizer.target_kl": 0, "optimizer.epsilon": 1e-7}
    settings |= {"checkpoint.every_seconds": 0, "checkpoint.keep": 1000}
    Run(folder / "run", "agent.name=ppo", settings | {"stop.updates": TASKS[task][-1]}).finish()
    paths = {int(x.name.split("-")[-1]): x for x in checkpoints.listed(folder / "run/checkpoints")}
    logs = episodes_of(paths[TASKS[task][LOGGED]], 200, folder / "logs")
    for updates in wanted:
        trained = open_trained(paths[updates])
        own = episodes_of(paths[updates], 300, folder / f"truth-{updates}")
        rewards = [x.rewards for x in read_episodes(own, trained.graph.env, trained.config.env)]
        truth = np.mean([x @ trained.discount ** np.arange(len(x)) for x in rewards])
        found = estimate_value(trained, logs)
        numbers = truth, found["value"], *found["interval"], found["unsupported"]
        line = ",".join([task, str(seed), str(updates), *(f"{x:.4g}" for x in numbers)])
        with results.open("a") as file:
            print(line, file=file)
        print(line, flush=True)


def rows_in(results: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(results.read_text().splitlines()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--results", type=Path, default=Path(__file__).with_suffix(".csv"))
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--seeds", nargs="*", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    if not options.results.exists():
        options.results.write_text("task,seed,updates,truth,value,low,high,unsupported\n")
    for task, seed in [(task, seed) for seed in options.seeds for task in options.tasks]:
        measure(task, seed, options.folder, options.results)
    print("| task | seed | rank correlation | intervals that hold the truth |\n|---|---|---|---|")
    rows = rows_in(options.results)
    for task, name in sorted({(x["task"], x["seed"]) for x in rows}):
        own = [x for x in rows if (x["task"], x["seed"]) == (task, name)]
        keys = "truth", "value", "low", "high"
        truth, value, low, high = (np.array([float(x[key]) for x in own]) for key in keys)
        held = f"{((low <= truth) & (truth <= high)).sum()} of {len(own)}"
        print(f"| {task} | {name} | {stats.spearmanr(truth, value).statistic:.2f} | {held} |")


if __name__ == "__main__":
    main()
