"""Build and install Horovod for this TensorFlow. HOROVOD_* build switches are passed on."""

import argparse
from pathlib import Path

from r2d2.cli.arguments import at_least


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--jobs", type=at_least(1), help="compilers at once; default: the cores")
    parser.add_argument("--archive", type=Path, help="a downloaded horovod-0.28.1.tar.gz")
    parser.add_argument("--rebuild", action="store_true", help="ignore the cached wheel")


def run(options: argparse.Namespace) -> None:
    from r2d2.devices.machine import cores
    from r2d2.messages import say
    from r2d2.tools.allreduce_check import try_alone
    from r2d2.tools.horovod_build import install

    install(say, options.jobs or min(cores(), 8), options.archive, options.rebuild)
    say(f"Checked alone: {try_alone()}.")
    say("To check ranks together, and that each has its own GPU: horovodrun -np N r2d2 doctor")
