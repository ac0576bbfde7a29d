"""Trains CartPole through five raises, five segfaults and five hangs of the simulator."""

import argparse
from pathlib import Path

from runs import SIMULATORS, Run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

FAULTS = ("raise", "segfault", "hang") * 5
COUNTERS = ("env_restarts", "actor_restarts")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--processes", action="store_true", help="with env.processes")
    options = parser.parse_args()
    faults = options.folder.resolve() / "faults"
    faults.mkdir(parents=True)
    settings = {
        "seed": options.seed,
        "env.processes": options.processes,
        "env.step_timeout": 2,
        "env.wrappers": [{f"{SIMULATORS}:Fragile": {"folder": str(faults)}}],
        "log.every_seconds": 0.25,
        "stop.env_steps": 700_000,
    }
    run = Run(options.folder / "run", "cartpole-impala", settings)
    with run.started() as process:
        for count, fault in enumerate(FAULTS):
            run.wait_until(lambda count=count: run.latest("env_steps") > 20_000 * (count + 1))
            (faults / fault).touch()
            run.wait_until(lambda count=count: sum(map(run.latest, COUNTERS)) > count)
        code = process.wait()
    events = EventAccumulator(str(run.folder / "tensorboard")).Reload()
    shown = {name: events.Scalars(f"progress/{name}")[-1].value for name in COUNTERS}
    print(f"exit code {code} after {run.latest('seconds'):.0f} s; TensorBoard shows {shown}")
    print(f"score {run.score('env.processes=false')}")


if __name__ == "__main__":
    main()
