"""Record episodes of a trained, a scripted or a random policy as a dataset."""

import argparse
from pathlib import Path

from r2d2.cli import arguments
from r2d2.errors import InputError
from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dir", nargs="?", metavar="DIR", help=f"{arguments.RUN_HELP}; with --policy, a config"
    )
    arguments.add_overrides(parser)
    parser.add_argument(
        "--policy", metavar="file.py:name", help="your function, or class with reset and act"
    )
    parser.add_argument("--random", metavar="ENV_ID", help="act at random, in place of DIR")
    parser.add_argument(
        "--episodes", type=arguments.at_least(1, 1_000_000), required=True, metavar="N"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DATASET", help="a new folder")
    parser.add_argument("--format", choices=("minari", "npz"), default="minari")
    parser.add_argument("--seed", type=arguments.at_least(0), metavar="S", help="default: 0")
    arguments.add_policy_choice(parser)


def run(options: argparse.Namespace) -> None:
    options.dir, options.overrides = arguments.name_and_overrides(options.dir, options.overrides)
    if bool(options.dir or options.policy) == bool(options.random):
        raise InputError("Name one of a run's folder, --policy with a config, or --random ENV_ID.")

    from r2d2.tools.record import record

    source = {"env.id": options.random} if options.random else options.dir
    policy = "random" if options.random else options.policy
    overrides = arguments.policy_overrides(options)
    choice = options.seed, options.best, policy, options.format
    returns = record(source, options.out, options.episodes, overrides, *choice)
    show(f"{len(returns)} episodes in {options.out}, mean return {sum(returns) / len(returns):.4g}")
