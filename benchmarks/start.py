"""Seconds from the command to the first update, and what many keys cost beside one.

The variants take turns, so that the machine's drift falls on all alike.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from runs import SIMULATORS, Run

CARTPOLE = {"env.id": "CartPole-v1", "stop.env_steps": 20_000}
GAUGES = {"env.id": f"{SIMULATORS}:Gauges", "stop.env_steps": 200_000}


def measured(
    folder: Path, settings: dict[str, Any], cache: Path, checkout: Path | None = None
) -> dict[str, float]:
    run = Run(folder, "agent.name=impala", settings | {"log.every_seconds": 0.1})
    run.launcher = [
        "env",
        *([f"--chdir={checkout}"] if checkout else []),
        f"XDG_CACHE_HOME={cache}",
    ]
    began = time.monotonic()
    with run.started() as process:
        run.wait_until(lambda: run.latest("updates"), 0.02)
        found = {"seconds to the first update": time.monotonic() - began}
        process.wait()
    if settings["env.id"] == GAUGES["env.id"]:
        found |= {"steps a second": run.rate(1), "score": run.score()}
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="a checkout of another version, to compare")
    parser.add_argument("--rounds", type=int, default=3)
    options, results = parser.parse_args(), dict[tuple[str, str], list[float]]()
    for seed in range(1, options.rounds + 1):
        with tempfile.TemporaryDirectory() as scratch:
            root = Path(scratch)
            variants: dict[str, tuple[Any, ...]] = {
                "CartPole, first run": (CARTPOLE, root / "cartpole"),
                "CartPole, next run": (CARTPOLE, root / "cartpole"),
                "one key": (GAUGES, root / "one"),
                "100 keys": (GAUGES | {"env.kwargs": {"keys": 100}}, root / "many"),
            }
            if options.release:
                variants["CartPole, release"] = CARTPOLE, root / "release", options.release
            for place, (name, (settings, *rest)) in enumerate(variants.items()):
                found = measured(root / f"run-{place}", settings | {"seed": seed}, *rest)
                for figure, value in found.items():
                    results.setdefault((name, figure), []).append(value)
    for (name, figure), values in results.items():
        each = ", ".join(f"{value:.4g}" for value in values)
        print(f"{name}, {figure}: {statistics.median(values):.4g} ({each})")


if __name__ == "__main__":
    main()
