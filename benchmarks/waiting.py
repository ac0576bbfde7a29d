"""The rate that simulators whose step waits 10 ms, unevenly, deliver on the defaults."""

import argparse
from pathlib import Path

from runs import SIMULATORS, Run

from r2d2.config.layout import ActorSettings

STEP, WARM_UP = 0.01, 5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--threads", action="store_true", help="in place of the default")
    options = parser.parse_args()
    settings = {"seed": options.seed, "stop.env_steps": options.steps, "log.every_seconds": 1}
    settings["env.wrappers"] = [{f"{SIMULATORS}:Uneven": {"mean": STEP}}]
    settings["eval.at_end"] = False  # It is scored without the waits.
    settings["env.threads"] = options.threads
    run = Run(options.folder / "run", "cartpole-impala", settings)
    run.finish()
    rate, ideal = run.rate(WARM_UP), ActorSettings().total_envs / STEP
    print(f"{rate:.0f} of {ideal:.0f} steps/s ({rate / ideal:.0%})")
    print(f"score {run.score('env.wrappers=[]')}")


if __name__ == "__main__":
    main()
