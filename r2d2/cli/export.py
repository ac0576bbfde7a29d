"""Write a trained policy as an ONNX file or a SavedModel."""

import argparse
import sys
from pathlib import Path

from r2d2.cli import arguments
from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help=arguments.RUN_HELP)
    parser.add_argument(
        "--out", type=Path, required=True, metavar="PATH", help="FILE.onnx, or else a SavedModel"
    )
    parser.add_argument("--policy", metavar="NAME", help="one of players.policies")
    arguments.add_policy_choice(parser)


def run(options: argparse.Namespace) -> None:
    from r2d2.devices import machine
    from r2d2.tools.export import export
    from r2d2.tools.load import open_trained

    if "tensorflow" not in sys.modules:  # Or this is the user's process, with its own use for them.
        machine.show_only(None)
    trained = open_trained(options.dir, best=options.best, plays=False)
    show(*export(trained, options.out, options.policy, options.greedy), sep="\n")
