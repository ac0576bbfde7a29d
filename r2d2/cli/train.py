"""Train an agent, or continue a run."""

import argparse

from r2d2.cli.arguments import CONFIG_HELP, add_overrides, name_and_overrides
from r2d2.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", metavar="CONFIG", help=CONFIG_HELP)
    add_overrides(parser)
    parser.add_argument("--run-dir", metavar="DIR", help="default: a new folder in runs/")
    parser.add_argument(
        "--resume",
        metavar="DIR",
        help="continue this run; with --run-dir, also an older checkpoint or a mirror's URL",
    )
    parser.add_argument(
        "--resume-or-start",
        action="store_true",
        help="continue if --run-dir or the mirror has a run",
    )


def run(options: argparse.Namespace) -> None:
    config, overrides = name_and_overrides(options.config, options.overrides)
    if options.resume and config:
        raise InputError("--resume DIR takes no CONFIG. Use --resume-or-start.")
    if not (config or overrides or options.resume):
        raise InputError("Name a config, as in: r2d2 train cartpole-impala")

    from r2d2.run.train import train

    if options.resume:
        train(None, overrides, options.run_dir, resume=options.resume)
    else:
        train(config or {}, overrides, options.run_dir, resume=options.resume_or_start)
