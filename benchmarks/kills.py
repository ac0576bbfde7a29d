"""Kills actors, the store and the whole run at 100 seeded moments, then lets the run finish."""

import argparse
import contextlib
import json
import os
import random
import re
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import psutil
from runs import Run

KILLS = {"actor": 48, "store": 28, "run": 4, "run, by a hang-up": 6, "run, inside a save": 14}
TITLES = {"actor": "ray::Worker", "store": "ray::ParameterStore"}
SETTINGS = {
    "actors.count": 2,
    "actors.envs": 16,
    "actors.transport": "ray",  # Which has a store to kill, too.
    "checkpoint.every_seconds": 0.5,
    "agent.epsilon": 0.4,
    "learner.xla": False,  # It would compile at every start.
    "log.every_seconds": 0.25,
}
NO_END = {
    "eval.every": None,
    "stop.score": None,
    "stop.env_steps": None,
    "optimizer.learning_rate": 5e-4,
}


def kill_one(run: Run, learner: psutil.Process, kind: str, chance: random.Random) -> None:
    victims: list[psutil.Process] = []

    def all_there() -> bool:
        victims.clear()
        for child in learner.children(recursive=True):
            with contextlib.suppress(psutil.Error):
                victims.extend([child] * " ".join(child.cmdline()).startswith(TITLES[kind]))
        return len(victims) == (SETTINGS["actors.count"] if kind == "actor" else 1)

    run.wait_until(all_there)
    restarts = run.latest(f"{kind}_restarts")
    chance.choice(victims).kill()
    run.wait_until(lambda: run.latest(f"{kind}_restarts") > restarts)


def freeze_inside_a_save(run: Run, learner: psutil.Process, files: int) -> None:
    """Stops the learner when a checkpoint has at least this many files and is not complete."""

    def inside() -> bool:
        try:
            return len(os.listdir(run.folder / "checkpoints/.partial")) >= files
        except FileNotFoundError:
            return False

    while True:
        run.wait_until(inside, pause=0.0005)
        learner.suspend()
        run.wait_until(lambda: learner.status() == psutil.STATUS_STOPPED, pause=0.001)
        if inside():
            return
        learner.resume()


def hang_up(run: Run, learner: psutil.Popen) -> None:
    updates = run.latest("updates")
    learner.send_signal(signal.SIGHUP)
    if learner.wait(120) != 143 or last_completed(run) < updates:
        sys.exit(f"A hang-up lost some of {updates} updates. See {run.log}")


def last_completed(run: Run) -> int:
    names = sorted(name for name in os.listdir(run.folder / "checkpoints") if name[0] != ".")
    return int(names[-1].split("-")[-1])


def live_until_killed(run: Run, plan: list[str], chance: random.Random, saved: int) -> list[str]:
    """Takes kills from the plan, up to one of the whole run, and gives those that it made."""
    starts, made = run.folder / "starts.json", []
    before = len(json.loads(starts.read_text())) if starts.exists() else 0
    with run.started(NO_END) as learner:
        run.wait_until(lambda: starts.exists() and len(json.loads(starts.read_text())) > before)
        if (began := json.loads(starts.read_text())[-1]["updates"]) != saved:
            sys.exit(f"It resumed from update {began}, but had saved update {saved}.")
        run.wait_until(lambda: (run.folder / "checkpoints").exists() and run.latest("updates"))
        while plan and not (made and made[-1].startswith("run")):
            updates = run.latest("updates")
            run.wait_until(lambda updates=updates: run.latest("updates") > updates)
            time.sleep(chance.random())
            made.append(plan.pop())
            if made[-1] in TITLES:
                kill_one(run, learner, made[-1], chance)
            elif made[-1] == "run, by a hang-up":
                hang_up(run, learner)
            elif made[-1] != "run":
                freeze_inside_a_save(run, learner, chance.randrange(8))
    return made


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    signal.signal(signal.SIGHUP, signal.SIG_DFL)  # Under nohup, the run would ignore hang-ups too.
    chance, made, saved = random.Random(options.seed), Counter[str](), 0
    plan = list(Counter(KILLS).elements())
    plan.remove("run")
    chance.shuffle(plan)
    plan.insert(0, "run")  # The last, so that every start ends in a planned kill.
    run = Run(options.folder / "run", "cartpole-r2d2", SETTINGS | {"seed": options.seed})
    with tempfile.TemporaryDirectory(dir="/tmp") as scratch:
        os.environ["TMPDIR"] = scratch  # A Ray that is killed leaves its folder.
        while plan:
            made.update(live_until_killed(run, plan, chance, saved))
            saved = last_completed(run)
            print(f"{made.total()} kills; update {saved} is saved", flush=True)
        summary = run.finish({"stop.env_steps": run.latest("env_steps") + 150_000})
    del os.environ["TMPDIR"]
    starts, log = json.loads((run.folder / "starts.json").read_text()), run.log.read_text()
    if starts[-1]["updates"] != saved or re.search("damaged|is missing|fills again", log):
        sys.exit(f"A resume lost something. See {run.log}")
    print(dict(made))
    print(f"{len(starts) - 1} resumes from the last checkpoint")
    print(f"{log.count('Replay is back')} with their replay")
    print(f"stopped by {summary['stopped_by']} after {summary['env_steps']:,} steps")
    print(f"score {run.score()}")


if __name__ == "__main__":
    main()
