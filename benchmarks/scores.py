"""Trains the suite of scores.yaml on the defaults, scores each last checkpoint, and prints a table.

The command goes on where it stopped, inside a run too. It skips what the results file has, so
empty that file when a change may alter what is learned.
"""

import argparse
import csv
import statistics
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import yaml
from runs import SIMULATORS, Run

SUITE = yaml.safe_load(Path(__file__).with_name("scores.yaml").read_text())
TASKS, SEEDS = SUITE["tasks"], SUITE["seeds"]
FLOOR = 0.8  # Every seed must come this far from a random policy to the goal.


class Job(NamedTuple):
    task: str
    agent: str
    seed: int

    def finish(self, root: Path, results: Path) -> None:
        task = TASKS[self.task]
        settings = {key: value for key, value in task.items() if "." in key}
        settings["env.id"] = task["env.id"].replace(SIMULATORS.name, str(SIMULATORS))
        settings |= {"seed": self.seed, "stop.env_steps": task["steps"][self.agent]}
        folder = root / self.task / self.agent / f"seed-{self.seed}"
        run = Run(folder, f"agent.name={self.agent}", settings)
        seconds = round(run.finish()["seconds"])
        line = ",".join(map(str, [*self, f"{run.score():.5g}", seconds]))
        with results.open("a") as file:
            print(line, file=file)
        print(line, flush=True)


def scores_in(results: Path) -> dict[Job, float]:
    rows = csv.DictReader(results.read_text().splitlines())
    return {Job(x["task"], x["agent"], int(x["seed"])): float(x["score"]) for x in rows}


def jobs_of(name: str, agent: str) -> list[Job]:
    seeds = SEEDS[:3] if agent in TASKS[name].get("long", []) else SEEDS
    return [Job(name, agent, seed) for seed in seeds]


def row(name: str, agent: str, known: dict[Job, float]) -> str:
    task = TASKS[name]
    scores, goal = [known[job] for job in jobs_of(name, agent) if job in known], task.get("goal")
    goal = goal[agent] if isinstance(goal, dict) else goal
    verdict = "held out" if goal is None else f"{goal}"
    if scores and goal is not None:
        verdict += ", missed" * (statistics.median(scores) < goal)
        floor = task["random"] + FLOOR * (goal - task["random"])
        verdict += ", a seed failed" * (min(scores) < floor)
    cells = [task["title"], agent, f"{task['steps'][agent] // 1000:,}k"]
    cells += [", ".join(f"{score:.4g}" for score in scores) or "not run", verdict]
    return f"| {' | '.join([*cells, task.get('published', '')])} |".replace(" -", " −")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--results", type=Path, default=Path(__file__).with_name("scores.csv"))
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--agents", nargs="+", help="only the rows of these")
    parser.add_argument("--seeds", nargs="*", type=int, choices=SEEDS, default=SEEDS)
    parser.add_argument("--at-once", type=int, default=1, help="runs that share the machine")
    options = parser.parse_args()
    if not (options.results.exists() and options.results.read_text().strip()):
        options.results.write_text("task,agent,seed,score,seconds\n")
    rows = [(name, agent) for name in options.tasks for agent in TASKS[name]["steps"]]
    rows = [(name, agent) for name, agent in rows if agent in (options.agents or [agent])]
    jobs, known = [job for own in rows for job in jobs_of(*own)], scores_in(options.results)
    jobs = [job for job in jobs if job.seed in options.seeds and job not in known]
    with ThreadPoolExecutor(options.at_once) as pool:
        by_seed = sorted(jobs, key=lambda job: job.seed)
        list(pool.map(lambda job: job.finish(options.folder, options.results), by_seed))
    print("| task | agent | steps | scores, from seed 1 on | goal | published |")
    print("|---" * 6 + "|")
    known = scores_in(options.results)
    print("\n".join(row(*own, known) for own in rows))


if __name__ == "__main__":
    main()
