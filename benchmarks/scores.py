"""Trains a suite of tasks on the defaults, scores each last checkpoint, and prints a table.

The command goes on where it stopped, inside a run too. It skips what the results file has, so
empty that file when a change may alter what is learned.
"""

import argparse
import csv
import json
import re
import statistics
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import bsuite_tasks
import yaml
from runs import R2D2, Run

from r2d2.devices import machine

HERE = Path(__file__).resolve().parent
FLOOR = 0.8  # Every seed must come this far from a random policy to the goal.
Task = dict[str, Any]


class Job(NamedTuple):
    task: str
    agent: str
    seed: int

    def finish(self, task: Task, root: Path, results: Path, at_once: int) -> None:
        settings = {key: value for key, value in task.items() if "." in key} | {"seed": self.seed}
        if at_once > 1:  # A thread without a core spins, and slows the other runs.
            settings["learner.threads"] = machine.cores(at_once)
        folder, simulator = root / self.task / self.agent / f"seed-{self.seed}", list[str]()
        if "logs" in task:
            simulator, logs = [f"env.id={settings.pop('env.id')}"], Path(f"{folder}-logs-v0")
            record = ["record", *simulator, "--policy", task["logs"], "--episodes=200"]
            if not logs.exists():
                subprocess.check_output([*R2D2, *record, f"--seed={self.seed}", f"--out={logs}"])
            settings["demos.path"] = str(logs)
        else:
            settings["stop.env_steps"] = task["steps"][self.agent]
        run = Run(folder, f"agent.name={self.agent}", settings)
        seconds, measure = round(run.finish()["seconds"]), task.get("measure", "mean_return")
        if measure == "bsuite":
            found = {measure: bsuite_tasks.success(**task["env.kwargs"], records=run.records())}
        else:
            found = run.evaluate(*simulator)
        costs = " ".join(f"{cost:.4g}" for cost in found.get("costs", {}).values())
        line = ",".join(map(str, [*self, f"{found[measure]:.5g}", seconds, *filter(None, [costs])]))
        with results.open("a") as file:
            print(line, file=file)
        print(line, flush=True)


def rows_in(results: Path) -> dict[Job, dict[str, str]]:
    rows = csv.DictReader(results.read_text().splitlines())
    return {Job(x["task"], x["agent"], int(x["seed"])): x for x in rows}


def line_of(task: Task, agent: str, found: list[dict[str, str]]) -> str:
    scores, goal = [float(x["score"]) for x in found], task.get("goal")
    goal = goal[agent] if isinstance(goal, dict) else goal
    verdict = "held out" if goal is None else f"{goal}"
    if scores and goal is not None:
        verdict += ", missed" * (statistics.median(scores) < goal)
        if "random" in task and min(scores) < task["random"] + FLOOR * (goal - task["random"]):
            verdict += ", a seed failed"
    costs = [f" at {x['costs']}" if x.get("costs") else "" for x in found]
    shown = ", ".join(f"{score:.4g}{cost}" for score, cost in zip(scores, costs, strict=True))
    cells = [
        task["title"],
        agent,
        f"{task['steps'][agent] // 1000:,}k",
        shown or "not run",
        verdict,
    ]
    return f"| {' | '.join([*cells, task.get('published', '')])} |".replace(" -", " −")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    suites = sorted(path.stem for path in HERE.glob("*.yaml"))
    parser.add_argument("--suite", choices=suites, default="scores")
    parser.add_argument("--results", type=Path, help="default: the suite's own .csv")
    parser.add_argument("--tasks", nargs="+", help="only these")
    parser.add_argument("--agents", nargs="+", help="only the rows of these")
    parser.add_argument("--seeds", nargs="*", type=int, help="only these")
    parser.add_argument("--at-once", type=int, default=1, help="runs that share the machine")
    options = parser.parse_args()
    text = json.dumps(yaml.safe_load((HERE / f"{options.suite}.yaml").read_text()))
    suite = json.loads(re.sub(r'"(?=\w+\.py:)', lambda _: json.dumps(f"{HERE}/")[:-1], text))
    tasks, results = suite["tasks"], options.results or HERE / f"{options.suite}.csv"
    if unknown := set(options.tasks or []) - tasks.keys():
        parser.error(f"no task {min(unknown)}. There are {', '.join(tasks)}")
    if not (results.exists() and results.read_text().strip()):
        results.write_text("task,agent,seed,score,seconds,costs\n")
    rows = {
        (name, agent): [
            Job(name, agent, seed)
            for seed in suite["seeds"][: 3 if agent in tasks[name].get("long", []) else None]
        ]
        for name in options.tasks or tasks
        for agent in tasks[name]["steps"]
        if agent in (options.agents or [agent])
    }
    seeds, known = suite["seeds"] if options.seeds is None else options.seeds, rows_in(results)
    jobs = [job for own in rows.values() for job in own if job.seed in seeds and job not in known]
    with ThreadPoolExecutor(options.at_once) as pool:
        by_seed = sorted(jobs, key=lambda job: job.seed)
        shared = options.folder, results, options.at_once
        list(pool.map(lambda job: job.finish(tasks[job.task], *shared), by_seed))
    print("| task | agent | steps | scores, by seed | goal | published |")
    print("|---" * 6 + "|")
    known = rows_in(results)
    for (name, agent), own in rows.items():
        print(line_of(tasks[name], agent, [known[job] for job in own if job in known]))


if __name__ == "__main__":
    main()
