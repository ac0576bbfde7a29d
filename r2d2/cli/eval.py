"""Score a trained policy on fresh episodes."""

import argparse
import contextlib
import json
import sys
from pathlib import Path

from r2d2.cli import arguments


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help=arguments.RUN_HELP)
    arguments.add_overrides(parser)
    parser.add_argument("--episodes", type=arguments.at_least(1), default=100, metavar="N")
    parser.add_argument("--seed", type=arguments.at_least(0), default=0, metavar="S")
    arguments.add_policy_choice(parser)
    parser.add_argument("--video", type=Path, metavar="FILE", help="film episodes to .mp4 or .gif")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.evaluate import evaluate, film
    from r2d2.tools.load import open_trained

    with contextlib.redirect_stdout(sys.stderr):  # A simulator's prints must not spoil the JSON.
        trained = open_trained(options.dir, arguments.policy_overrides(options), options.best)
        if options.video:
            film(trained, options.episodes, options.seed, options.video)
        result = evaluate(trained, options.episodes, options.seed)
    if options.json:
        print(json.dumps(result))
        return
    print(f"{trained.label}, {options.episodes} episodes")
    interval = result["confidence_interval"]
    within = " (95% interval {:.4g} to {:.4g})".format(*interval) if interval else ""
    print(f"mean return {result['mean_return']:.4g}{within}")
    if result["success_rate"] is not None:
        print(f"success rate {result['success_rate']:.0%}")
