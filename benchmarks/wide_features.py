"""Steps a second of each feature in PPO's widest shape, beside the same task without it.

Every run is scored, as a rate counts only if the run learns.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from runs import SIMULATORS, Run

WARM_UP = 4
WIDE = {"learner.widen_at": [0, 0], "stop.seconds": 20, "log.every_seconds": 0.5}
WIDE |= {"eval.at_end": False, "seed": 1}
TAXI = {"env.id": "Taxi-v4"}
GAUGES = {"env.id": f"{SIMULATORS}:Gauges"}
BATTERY = {"env.id": f"{SIMULATORS.with_name('problems.py')}:Battery"}
GAME = {"env.id": "pettingzoo.classic.tictactoe_v3:raw_env"}
VARIANTS: dict[str, dict[str, Any]] = {
    "no-masks": TAXI | {"env.mask_key": None},
    "masks": TAXI,
    "one-key": GAUGES,
    "100-keys": GAUGES | {"env.kwargs.keys": 100},
    "no-constraint": BATTERY,
    "constraint": BATTERY | {"constraints.cost.limit": 2},
    "one-policy": GAME,
    "two-policies": GAME | {"players.policies": {"first": "player_1", "second": "player_2"}},
    "command": {"env.id": "CartPole-v1"},
    "python": {"env.id": "CartPole-v1"},
}
IN_PYTHON = """
import json, sys, gymnasium, r2d2
settings, folder = json.loads(sys.argv[1]), sys.argv[2]
with r2d2.Model("ppo", lambda: gymnasium.make("CartPole-v1"), settings, run_dir=folder) as model:
    model.learn(10**9)
"""


def measured(folder: Path, name: str) -> str:
    run = Run(folder / name, "agent.name=ppo", WIDE | VARIANTS[name])
    if name == "python":
        command = [sys.executable, "-c", IN_PYTHON, json.dumps(WIDE), str(run.folder)]
        subprocess.run(command, check=True, capture_output=True)
    else:
        run.finish()
    score = run.score(*["env.id=CartPole-v1"] * (name == "python"))
    return f"{name}: {run.rate(WARM_UP):,.0f} steps/s, score {score:.4g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new one")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS))
    options = parser.parse_args()
    for name in options.variants:
        print(measured(options.folder, name), flush=True)


if __name__ == "__main__":
    main()
