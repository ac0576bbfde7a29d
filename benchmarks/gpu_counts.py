"""Counts what one update asks of a GPU, on a stand-in that computes nothing. Counts are not times.

It takes the arguments of `r2d2 train`, and runs the real loop with a serial actor.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from stand_in.build import environment

UPDATES = 4
SHORT = ["actors.count=0", "eval.every=null", "replay.min_fill=1", "replay.capacity=20000"]
SHORT += ["replay.save=false", "log.every_seconds=0"]
SHORT += ["log.window=100000"]  # Or each report might copy a new best policy.


def count(config: str, overrides: list[str]) -> dict[str, Any]:
    """In a process that has the stand-in."""
    import r2d2
    from r2d2.cli.arguments import name_and_overrides

    log, marks = Path(f"{os.environ['STAND_IN_LOG']}.{os.getpid()}"), {}
    steps = {}

    def mark(record: dict[str, Any]) -> bool:
        marks.setdefault(record["updates"], log.stat().st_size)
        steps.setdefault(record["updates"], record["env_steps"])
        return record["updates"] >= 2 + UPDATES

    name, overrides = name_and_overrides(config, overrides)
    r2d2.train(name or {}, [*SHORT, *overrides], log.with_name("run"), [mark])
    events = [x.split() for x in log.read_text()[marks[2] : marks[2 + UPDATES]].splitlines()]
    kinds = {
        kind: [x[1:] for x in events if x[0] == kind] for kind in ("launch", "to_host", "to_device")
    }
    taken = steps[2 + UPDATES] - steps[2]
    stream, size, memory, python = max(kinds["to_device"], key=lambda event: int(event[1]))
    return {name: len(found) / UPDATES for name, found in kinds.items()} | {
        "launches_for_1000_steps": 1000 * len(kinds["launch"]) / max(taken, 1),
        # The stand-in ends a loop at once if its length is decided on the GPU, and counts too few.
        "conditions_fetched": sum(event[1] == "1" for event in kinds["to_host"]),
        "batch_bytes": int(size),
        "batch_is_pinned": memory == "pinned",
        "batch_leaves_python_free": python == "free",
        "batch_has_its_own_stream": stream not in {event[0] for event in kinds["launch"]},
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("overrides", nargs="*")
    options = parser.parse_args()
    if "STAND_IN_LOG" in os.environ:
        print(json.dumps(count(options.config, options.overrides)))
        return
    with tempfile.TemporaryDirectory() as folder:
        own = {"STAND_IN_LOG": f"{folder}/calls", "CUDA_VISIBLE_DEVICES": "0"}
        command, environ = [sys.executable, *sys.argv], os.environ | environment() | own
        print(subprocess.check_output(command, env=environ, text=True).splitlines()[-1])


if __name__ == "__main__":
    main()
