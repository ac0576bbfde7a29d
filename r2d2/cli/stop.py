"""Ask a run to save and stop, and wait until it has."""

import argparse
import time
from pathlib import Path

from r2d2.cli.arguments import at_least
from r2d2.errors import InputError, RunError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", type=Path, metavar="DIR", help="the run's folder, on rank 0's host")
    parser.add_argument("--timeout", type=at_least(0), default=120, metavar="SECONDS")


def run(options: argparse.Namespace) -> None:
    from r2d2.storage.run_folder import RunFolder

    folder = RunFolder(options.dir)
    if not folder.in_use():
        raise InputError(f"No run is using {options.dir}. Run this on rank 0's host.")
    folder.ask_to_stop()
    deadline = time.monotonic() + options.timeout
    while folder.in_use():
        if time.monotonic() > deadline:
            raise RunError(f"The run has not stopped in {options.timeout} s. The request stands.")
        time.sleep(0.1)
