"""Estimate a policy's value from logged episodes, without a simulator."""

import argparse
import json
from pathlib import Path

from r2d2.cli import arguments
from r2d2.messages import say, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help=arguments.RUN_HELP)
    parser.add_argument("--data", type=Path, required=True, metavar="DATASET", help="as demos.path")
    parser.add_argument("--discount", type=float, metavar="G", help="default: the agent's")
    parser.add_argument("--preprocessed", action="store_true", help="as demos.preprocessed")
    arguments.add_policy_choice(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.estimate import estimate

    choice = options.best, options.greedy, options.preprocessed
    found = estimate(options.dir, options.data, options.discount, *choice)
    (low, high), horizon = found["interval"], found["horizon"]
    lines = [
        f"{found['policy']}, from {found['episodes']:,} logged episodes",
        f"return at a discount of {found['discount']:g}"
        + f", over {horizon} steps" * bool(horizon),
        f"this policy {found['value']:.4g} (interval {low:.4g} to {high:.4g})",
        f"the logged policy {found['logged_value']:.4g}",
    ]
    show(json.dumps(found) if options.json else "\n".join(lines))
    if not found["trusted"]:
        say(
            f"Warning: this estimate cannot be trusted. At {found['unsupported']:.0%} of the "
            "logs' steps, the policy takes an action that the logs never take near there. "
            "Record logs with more varied actions, or try the policy itself."
        )
