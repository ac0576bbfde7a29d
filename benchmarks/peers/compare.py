"""Compares our speed with that of the other trainers in trainers.yaml.

Every run's result is kept in the folder, so the command goes on where it stopped.
"""

import argparse
import json
import math
import statistics
from functools import partial
from pathlib import Path
from typing import Any

import yaml

from launch import Line, python_with, watch

TRAINERS = yaml.safe_load(Path(__file__).with_name("trainers.yaml").read_text())
# Seconds of warm-up after the first trained step, and then of measuring.
SECONDS = {"cartpole": (2, 8), "batch": (2, 8), "pong": (6, 20)}
UNITS = {"cartpole": ("steps/s", 1), "batch": ("steps/s", 1), "pong": ("frames/s", 4)}
# The workload, the mean return to reach, the episodes in that mean, and the seconds for a run.
RACES = {
    "solve": ("cartpole", 475, 100, 60),
    "breakout": ("breakout", 10, 100, 120),
    "lander": ("lander", 250, 100, 300),
    "pendulum": ("pendulum", -170, 24, 240),
    "hopper": ("hopper", 3000, 100, 300),
    "cheetah": ("cheetah", 5000, 8, 1200),
}
TASKS, TUNING_SEED = [*UNITS, *RACES], 100


def rate(lines: list[Line], workload: str) -> float | None:
    """Between two moments at which the count rose, once they are far enough apart."""
    warm_up, span = SECONDS[workload]
    rises = [
        now for before, now in zip([(0, 0), *lines], lines, strict=False) if now[1] > before[1]
    ]
    warm = [line for line in rises if line[0] >= rises[0][0] + warm_up]
    if not warm or warm[-1][0] - warm[0][0] < span:
        return None
    return UNITS[workload][1] * (warm[-1][1] - warm[0][1]) / (warm[-1][0] - warm[0][0])


def late_rate(lines: list[Line], steps: int) -> float | None:
    """Over the last two thirds of a whole run's steps."""
    late = [line for line in lines if steps / 3 <= line[1] < steps]
    return (late[-1][1] - late[0][1]) / (late[-1][0] - late[0][0]) if late[1:] else None


def reached_at(lines: list[Line], goal: float) -> float | None:
    return next((seconds for seconds, _, mean in lines if mean is not None and mean >= goal), None)


class Runs:
    def __init__(self, folder: Path) -> None:
        self._folder, self._file = folder.resolve(), folder / "results.jsonl"
        folder.mkdir(parents=True, exist_ok=True)
        self._file.touch()

    def result(self, name: str, task: str, layout: dict[str, Any], seed: int) -> dict[str, Any]:
        key = {"trainer": name, "task": task, "layout": layout, "seed": seed}
        for stored in map(json.loads, self._file.read_text().splitlines()):
            if key.items() <= stored.items():
                return stored
        workload, goal, window, limit = RACES.get(task, (task, None, 100, 600))
        measure = partial(reached_at, goal=goal) if goal else partial(rate, workload=task)
        if "stop.env_steps" in layout and not goal:
            measure = partial(late_rate, steps=layout["stop.env_steps"])
        job = key | {"workload": workload, "goal": goal, "window": window, "limit": limit}
        python = python_with(self._folder / name, TRAINERS[name].get("install", []))
        script = TRAINERS[name].get("script", name)
        # A speed only counts if the timed run learns, so these go to their end and are scored.
        whole = "stop.env_steps" in layout or (goal and script in ("r2d2", "zoo"))
        score = self._folder / "latest/score.json"
        enough = (lambda lines: score.exists() and score.stat().st_size) if whole else measure
        lines, memory = watch(python, script, job, score.parent, enough)
        result = key | {"value": measure(lines) or (math.inf if goal else 0), "megabytes": memory}
        result["score"] = json.loads(score.read_text())["mean_return"] if score.exists() else None
        result["last"] = lines[-1] if lines else None
        with self._file.open("a") as file:
            print(json.dumps(result), file=file)
        print(json.dumps(result), flush=True)
        return result

    def best_layout(self, name: str, task: str) -> dict[str, Any]:
        layouts, best = TRAINERS[name][task], min if task in RACES else max
        if len(layouts) == 1:
            return layouts[0]
        return best(layouts, key=lambda x: self.result(name, task, x, TUNING_SEED)["value"])


def spread(values: list[float], form: str, limit: float = 0) -> str:
    texts = [f"{x:{form}}" for x in (statistics.median(values), min(values), max(values))]
    return "{} ({} to {})".format(*texts).replace("inf", f"over {limit}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="for the peers' environments and the results")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=TASKS)
    parser.add_argument("--trainers", nargs="+", choices=list(TRAINERS), default=list(TRAINERS))
    parser.add_argument("--rounds", type=int, default=3, help="0 only tries the layouts")
    options = parser.parse_args()
    runs = Runs(options.folder)
    for task in options.tasks:
        layouts = {
            name: runs.best_layout(name, task)
            for name in options.trainers
            if task in TRAINERS[name]
        }
        rounds = [
            {name: runs.result(name, task, layout, seed) for name, layout in layouts.items()}
            for seed in range(1, options.rounds + 1)
        ]
        unit, limit = (UNITS[task][0], 0) if task in UNITS else ("s", RACES[task][-1])
        for name in layouts if rounds else []:
            values = [results[name]["value"] for results in rounds]
            memory = statistics.median(results[name]["megabytes"] for results in rounds)
            line = f"{task}, {name}: {spread(values, ',.0f', limit)} {unit}, {memory:,.0f} MB"
            if scores := [x[name]["score"] for x in rounds if x[name]["score"] is not None]:
                line += f", scores {', '.join(f'{score:.4g}' for score in scores)}"
            if name != "r2d2" and "r2d2" in layouts and all(values):
                most = limit or math.inf  # A peer that never arrives is given the limit.
                ratios = [x["r2d2"]["value"] / min(x[name]["value"], most) for x in rounds]
                line += f"; ours is {spread(ratios, '.2f')} times that"
            print(line)


if __name__ == "__main__":
    main()
