"""Record episodes of a trained, a scripted or a random policy as a dataset."""

import argparse
from pathlib import Path
from typing import Any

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

    from r2d2.config.load import load_without_agent
    from r2d2.run.start.request import check_environment
    from r2d2.tools.load import open_trained, stated
    from r2d2.tools.record import record

    overrides = arguments.policy_overrides(options)
    stated(overrides, "eval.episodes", options.episodes, "--episodes")
    seed = stated(overrides, "eval.seed", options.seed, "--seed") or 0
    if options.random or options.policy:
        config = {"env.id": options.random} if options.random else options.dir or {}
        source: Any = load_without_agent(config, overrides, check_environment)
    else:
        source = open_trained(options.dir, overrides, options.best)
    returns = record(source, options.episodes, seed, options.out, options.format, options.policy)
    show(f"{len(returns)} episodes in {options.out}, mean return {sum(returns) / len(returns):.4g}")
