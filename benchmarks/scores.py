"""Trains the suite of scores.yaml on the defaults, scores each last checkpoint, and writes a table.

The command goes on where it stopped, inside a run too.
"""

import argparse
import json
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import yaml
from runs import Run

from r2d2.monitor.ranking import interquartile_mean
from r2d2.storage.atomic import replace_text

SUITE = yaml.safe_load(Path(__file__).with_name("scores.yaml").read_text())
TASKS, SEEDS = SUITE["tasks"], SUITE["seeds"]


class Job(NamedTuple):
    root: Path
    task: str
    agent: str
    seed: int

    @property
    def folder(self) -> Path:
        return self.root / self.task / self.agent / f"seed-{self.seed}"

    def result(self) -> dict[str, Any] | None:
        file = self.folder / "score.json"
        return json.loads(file.read_text()) if file.exists() else None

    def finish(self) -> None:
        if self.result() is None:
            task = TASKS[self.task]
            settings = {key: value for key, value in task.items() if "." in key}
            settings |= {"seed": self.seed, "stop.env_steps": task["steps"][self.agent]}
            run = Run(self.folder, f"agent.name={self.agent}", settings)
            result = run.finish() | {"score": run.score()}
            replace_text(self.folder / "score.json", json.dumps(result))
            about = f"{result['score']:.4g} in {result['seconds']:.0f} s"
            print(f"{self.task}, {self.agent}, seed {self.seed}: {about}", flush=True)


def row(jobs: list[Job]) -> str:
    task, agent = TASKS[jobs[0].task], jobs[0].agent
    results = [job.result() for job in jobs]
    scores = [result["score"] for result in results if result]
    goal = task["goal"][agent] if isinstance(task["goal"], dict) else task["goal"]
    cells = [task["title"], agent, f"{task['steps'][agent] // 1000:,}k"]
    cells.append(", ".join(f"{x['score']:.4g}" if x else "not run" for x in results))
    cells.append(f"{interquartile_mean(np.array(scores)):.4g}")
    cells.append(f"{goal}{', missed' * (statistics.median(scores) < goal)}")
    cells.append(f"{statistics.median(x['seconds'] for x in results if x):.0f}")
    return f"| {' | '.join([*cells, task.get('published', '')])} |".replace(" -", " −")


def report(root: Path) -> None:
    """Of every run in the folder that has finished."""
    seeds = f"seeds {', '.join(map(str, SEEDS))}"
    columns = "task", "agent", "steps", seeds, "interquartile mean", "goal", "seconds", "published"
    rows = [
        [Job(root, name, agent, seed) for seed in SEEDS]
        for name, task in TASKS.items()
        for agent in task["steps"]
    ]
    lines = [f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
    lines += [row(jobs) for jobs in rows if any(job.result() for job in jobs)]
    replace_text(root / "table.md", "\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--agents", nargs="+", help="only the rows of these")
    parser.add_argument("--seeds", nargs="+", type=int, choices=SEEDS, default=SEEDS)
    parser.add_argument("--at-once", type=int, default=1, help="runs that share the machine")
    options = parser.parse_args()
    jobs = [
        Job(options.folder, name, agent, seed)
        for seed in options.seeds
        for name in options.tasks
        for agent in TASKS[name]["steps"]
        if agent in (options.agents or [agent])
    ]
    with ThreadPoolExecutor(options.at_once) as pool:
        list(pool.map(Job.finish, jobs))
    report(options.folder)


if __name__ == "__main__":
    main()
