"""Trains and scores the presets for games and tasks. The command goes on where it stopped."""

import argparse
import json
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from runs import SIMULATORS, Run

from r2d2.config.load import load_config
from r2d2.storage import checkpoints
from r2d2.storage.atomic import replace_text

SCALES = {"CartPole-v1": 1000, "Pendulum-v1": 30, "Acrobot-v1": 1}
STEPS_FOR_EACH = 200_000
GAMES = "--episodes=1000"

Start = Callable[..., Run]  # Takes a name for the run, its config and changes to that.


def finished(run: Run, changes: dict[str, Any] | None = None) -> Run:
    run.finish(changes)
    return run


def tictactoe(start: Start) -> dict[str, float]:
    run, perfect = finished(start("run", "tictactoe-ppo")), f"{SIMULATORS}:PerfectTicTacToe"
    return {
        "lost to random": run.evaluate(GAMES, "--against=random")["loss_rate"],
        "drew with perfect": run.evaluate(GAMES, f"--against={perfect}")["draw_rate"],
    }


def connect_four(start: Start) -> dict[str, float]:
    run = start("run", "connect-four-ppo")
    half, steps = run.folder.with_name("half"), load_config("connect-four-ppo").stop.env_steps
    if not half.exists():
        run.finish({"stop.env_steps": steps // 2, "eval.greedy": False})
        shutil.copytree(checkpoints.listed(run.folder / "checkpoints")[-1], half)
    run.finish()
    return {  # Two greedy players would only ever play two games, so both sample.
        "beat random": run.evaluate(GAMES, "--against=random")["win_rate"],
        "beat half way": run.evaluate(GAMES, f"--against={half}", "--sample")["win_rate"],
    }


def spread(start: Start) -> dict[str, float]:
    return {"return": finished(start("run", "spread-ppo")).score("--episodes=500")}


def speaker_listener(start: Start) -> dict[str, float]:
    return {"return": finished(start("run", "speaker-listener-ppo")).score()}


def scales(start: Start) -> dict[str, float]:
    """In each task's own units."""
    common = {"env.id": f"{SIMULATORS}:Control", "env.time_limit": 500, "network.core": "none"}
    common["curiosity.kind"] = "error"  # Without it, some runs never find Acrobot's goal.
    tasks = {name: {"kwargs": {"name": name, "scale": x}} for name, x in SCALES.items()}
    together = common | {"env.tasks": tasks, "stop.env_steps": len(tasks) * STEPS_FOR_EACH}
    scores, result = finished(start("together", "agent.name=ppo", together)).evaluate(), {}
    for name, scale in SCALES.items():
        alone = common | {"env.kwargs": tasks[name]["kwargs"], "stop.env_steps": STEPS_FOR_EACH}
        result[f"{name} together"] = scores["tasks"][name]["mean_return"] / scale
        result[f"{name} alone"] = finished(start(name, "agent.name=ppo", alone)).score() / scale
    return result


def ladder(start: Start) -> dict[str, float]:
    """The share of the last task's episodes that reach the goal."""
    *easier, last = load_config("doorkey-ladder-ppo").env.tasks
    alone = {f"env.tasks.{name}.weight": 0 for name in easier}
    result = {}
    for name, changes in ("with", {}), ("without", alone):
        run = finished(start(name, "doorkey-ladder-ppo", changes))
        returns = run.evaluate()["tasks"][last]["returns"]
        result[f"solved {name}"] = sum(x > 0 for x in returns) / len(returns)
        result[f"return {name}"] = sum(returns) / len(returns)
    return result


ROWS = {x.__name__: x for x in (tictactoe, connect_four, spread, speaker_listener, scales, ladder)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", nargs="+", choices=list(ROWS), default=list(ROWS))
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    options = parser.parse_args()
    for row, seed in ((row, seed) for row in options.rows for seed in options.seeds):
        folder = options.folder.resolve() / row / f"seed-{seed}"

        def start(name: str, config: str, changes: Any = None, folder=folder, seed=seed) -> Run:
            return Run(folder / name, config, {"seed": seed} | (changes or {}))

        if not (folder / "result.json").exists():
            replace_text(folder / "result.json", json.dumps(ROWS[row](start)))
        print(f"{row}, seed {seed}: {(folder / 'result.json').read_text()}", flush=True)


if __name__ == "__main__":
    main()
