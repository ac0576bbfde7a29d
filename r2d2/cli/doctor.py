"""Check the installation and, given a config, its environment and memory."""

import argparse

from r2d2.cli.arguments import CONFIG_HELP, add_overrides, at_least, name_and_overrides


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("config", nargs="?", metavar="CONFIG", help=CONFIG_HELP)
    add_overrides(parser)
    other = parser.add_argument_group("check nothing, and show the plan for other hardware")
    other.add_argument("--cores", type=at_least(1, 4096), help="of each learner; default: 2")
    other.add_argument("--gpu", action="store_true", help="each learner has one")
    other.add_argument("--ranks", type=at_least(1, 4096), help="learners; default: 1")


def run(options: argparse.Namespace) -> int:
    from r2d2.config.hardware import Hardware
    from r2d2.tools.described import plan_for
    from r2d2.tools.doctor import doctor

    config, overrides = name_and_overrides(options.config, options.overrides)
    if options.cores or options.gpu or options.ranks:
        hardware = Hardware(options.cores or 2, options.gpu, options.ranks or 1)
        print(plan_for(config or {}, overrides, hardware))
        return 0
    return doctor(config or ({} if overrides else None), overrides, print)
