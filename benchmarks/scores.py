"""Trains the tasks of scores.yaml over their seeds, and writes a table and a plot of each.

Each run is serial, on one core, so that a seed gives the same curve again. The command goes on
where it stopped, inside a run too.
"""

import argparse
import json
import os
import statistics
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from peers.launch import LOOPBACK_ONLY, python_with
from runs import Run

from r2d2.storage.atomic import replace_text
from r2d2.storage.run_folder import RunFolder
from r2d2.system import machine
from r2d2.tools import plot

HERE = Path(__file__).resolve().parent
TASKS = yaml.safe_load((HERE / "scores.yaml").read_text())
_INSTALLING = threading.Lock()  # The peer's seeds start together, and share one environment.


class Job(NamedTuple):
    root: Path
    task: str
    label: str
    seed: int

    @property
    def folder(self) -> Path:
        return self.root / self.task / self.label.replace(" ", "-") / f"seed-{self.seed}"

    @property
    def arguments(self) -> str:
        return TASKS[self.task]["runs"][self.label]

    def result(self) -> dict[str, Any] | None:
        file = self.folder / "score.json"
        return json.loads(file.read_text()) if file.exists() else None

    def finish(self) -> None:
        if self.result() is None:
            result = self._train_peer() if self.arguments.endswith(".py") else self._train()
            replace_text(self.folder / "score.json", json.dumps(result))
            shown = (f"{key} {result[key]:.7g}" for key in ("score", "env_steps", "seconds"))
            print(f"{self.task}, {self.label}, seed {self.seed}:", *shown, flush=True)

    def _train(self) -> dict[str, Any]:
        config, *overrides = self.arguments.split()
        run = Run(self.folder, config, {"seed": self.seed, "actors.count": 0}, *overrides)
        return run.finish() | {"score": run.score()}

    def _train_peer(self) -> dict[str, Any]:
        """It cannot resume, so a run that was stopped starts again."""
        packages = yaml.safe_load((HERE / "peers/trainers.yaml").read_text())["sb3"]["install"]
        with _INSTALLING:
            python = python_with(self.root / "sb3", [*packages, "minatar==1.0.*"])
        self.folder.mkdir(parents=True, exist_ok=True)
        command = [python, HERE / self.arguments, str(self.seed), self.folder]
        return json.loads(subprocess.check_output([*LOOPBACK_ONLY, *command]))


def row(jobs: list[Job]) -> str:
    def listed(key: str, form: str, unit: float = 1) -> str:
        return ", ".join(f"{result[key] / unit:{form}}" for result in results)

    results, first = [job.result() or {} for job in jobs], jobs[0]
    scores = [result["score"] for result in results]
    spread = f" ± {float(f'{statistics.stdev(scores):.2g}'):g}" if len(scores) > 1 else ""
    cells = [TASKS[first.task]["title"], first.label, ", ".join(str(job.seed) for job in jobs)]
    cells += [listed("env_steps", ".0f", 1000), listed("seconds", ".0f"), listed("score", ".4g")]
    cells += [f"{statistics.mean(scores):.3g}{spread}", TASKS[first.task].get("reference", "")]
    return f"| {' | '.join(cells)} |".replace(" -", " −")


def curve(jobs: list[Job]) -> plot.Curve:
    runs = [plot.points_of(RunFolder(job.folder), "env_steps", "train_return") for job in jobs]
    return plot.Curve.of(jobs[0].label, runs)


def report(root: Path) -> None:
    """Of every run in the folder that has finished."""
    columns = "task", "agent", "seeds", "steps, thousands", "seconds", "scores", "mean", "reference"
    lines = [f"| {' | '.join(columns)} |", "|---" * len(columns) + "|"]
    for name, task in TASKS.items():
        rows = [[Job(root, name, label, seed) for seed in task["seeds"]] for label in task["runs"]]
        rows = [done for jobs in rows if (done := [job for job in jobs if job.result()])]
        lines += map(row, rows)
        if rows:
            plot.draw(list(map(curve, rows)), "env_steps", "train_return", root / f"{name}.png")
    replace_text(root / "table.md", "\n".join(lines) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tasks", nargs="+", choices=list(TASKS), default=list(TASKS))
    parser.add_argument("--agents", nargs="+", help="only the rows with these names")
    options, at_once = parser.parse_args(), machine.cores()
    os.environ |= {machine.CORES_VARIABLE: "1", "OMP_NUM_THREADS": "1"}
    jobs = [
        Job(options.folder, name, label, seed)
        for name in options.tasks
        for label in TASKS[name]["runs"]
        for seed in TASKS[name]["seeds"]
        if label in (options.agents or [label])
    ]
    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(Job.finish, jobs))
    report(options.folder)


if __name__ == "__main__":
    main()
