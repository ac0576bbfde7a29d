"""Arguments that several commands share."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

CONFIG_HELP = "a YAML file or a preset; `r2d2 configs` lists the presets"
RUN_HELP = "a run's folder or mirror, or one of its checkpoints"


def at_least(least: int, most: int = 2**63 - 1) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}, not {text}")
        if int(text) > most:
            raise argparse.ArgumentTypeError(f"must be at most {most:,}, not {text}")
        return int(text)

    return whole_number


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "overrides",
        nargs="*",
        default=[],
        metavar="key=value",
        help="a setting, with its value in YAML; `r2d2 configs --settings` lists them",
    )


def name_and_overrides(name: str | None, overrides: list[str]) -> tuple[str | None, list[str]]:
    """Where a command names no config or run, its first override lands in that place."""
    if name and "=" in name and not Path(name).exists():
        return None, [name, *overrides]
    return name, overrides


def add_policy_choice(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--best", action="store_true", help="the best policy, not the newest")
    group = parser.add_mutually_exclusive_group()
    for flag, value, text in (
        ("--greedy", True, "take the best action"),
        ("--sample", False, "sample"),
    ):
        group.add_argument(flag, dest="greedy", action="store_const", const=value, help=text)


def policy_overrides(options: argparse.Namespace) -> list[str]:
    greedy = [] if options.greedy is None else [f"eval.greedy={options.greedy}"]
    return [*getattr(options, "overrides", []), *greedy]


def hide_gpus() -> None:
    """For a command that loads TensorFlow only to trace."""
    from r2d2.devices import machine

    if "tensorflow" not in sys.modules:  # Or this is the user's process, with its own use for them.
        machine.show_only(None)
