"""Check the installation and, given a config, its environment and memory."""

import argparse

from r2d2.cli.arguments import CONFIG_HELP, add_overrides, name_and_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", metavar="CONFIG", help=CONFIG_HELP)
    add_overrides(parser)


def run(options: argparse.Namespace) -> int:
    from r2d2.tools.doctor import doctor

    config, overrides = name_and_overrides(options.config, options.overrides)
    return doctor(config or ({} if overrides else None), overrides, print)
