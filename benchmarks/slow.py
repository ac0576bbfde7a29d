"""The rate that 32 slow, crashing simulators deliver, against the rate that they allow."""

import argparse
from pathlib import Path

from runs import SIMULATORS, Run

ENVS, STEP, RESET, LENGTH, CRASH = 32, 0.05, 20.0, 400, 1 / 4000
WARM_UP = 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--seconds", type=int, default=160, help="after the warm-up")
    options = parser.parse_args()
    slow = {"step": STEP, "reset": RESET, "crash": CRASH, "length": LENGTH}
    settings = {
        "seed": options.seed,
        "env.id": "Pendulum-v1",  # It never ends an episode by itself.
        "env.processes": True,
        "env.wrappers": [{f"{SIMULATORS}:Slow": slow}],
        "actors.count": 1,
        "actors.envs": ENVS,
        "stop.env_steps": None,
        "stop.seconds": WARM_UP + options.seconds,
    }
    run = Run(options.folder / "run", "cartpole-impala", settings)
    run.finish()
    first, *_, last = [record for record in run.records() if record["seconds"] >= WARM_UP]
    rate = (last["env_steps"] - first["env_steps"]) / (last["seconds"] - first["seconds"])
    # Each simulator is always in a step or a reset, and none ever crashes.
    ideal = ENVS * LENGTH / (LENGTH * STEP + RESET)
    crashes = last["env_restarts"] - first["env_restarts"]
    print(f"{rate:.0f} of {ideal:.0f} steps/s ({rate / ideal:.0%}), with {crashes} crashes")


if __name__ == "__main__":
    main()
