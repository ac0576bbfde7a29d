"""Write a trained policy as an ONNX file or a SavedModel."""

import argparse
from pathlib import Path

from r2d2.cli import arguments
from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help=arguments.RUN_HELP)
    arguments.add_overrides(parser)
    parser.add_argument("--inspect", action="store_true", help="give values and probabilities too")
    parser.add_argument(
        "--out", type=Path, required=True, metavar="PATH", help="FILE.onnx, or else a SavedModel"
    )
    parser.add_argument("--policy", metavar="NAME", help="one of players.policies")
    arguments.add_policy_choice(parser)


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.export import export

    arguments.hide_gpus()
    choice = options.best, options.greedy, options.policy, options.inspect
    show(export(options.dir, options.out, options.overrides, *choice))
