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
    parser.add_argument(
        "--episodes", type=arguments.at_least(1, 1_000_000), metavar="N", help="default: 100"
    )
    parser.add_argument("--seed", type=arguments.at_least(0), metavar="S", help="default: 0")
    arguments.add_policy_choice(parser)
    parser.add_argument("--video", type=Path, metavar="FILE", help="film episodes to .mp4 or .gif")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.evaluate import film, score
    from r2d2.tools.load import open_trained, stated

    with contextlib.redirect_stdout(sys.stderr):  # A simulator's prints must not spoil the JSON.
        trained = open_trained(options.dir, arguments.policy_overrides(options), options.best)
        episodes = stated(options.overrides, "eval.episodes", options.episodes, "--episodes") or 100
        seed = stated(options.overrides, "eval.seed", options.seed, "--seed") or 0
        if options.video:
            film(trained, episodes, seed, options.video)
        result = score(trained, episodes, seed)
    if options.json:
        print(json.dumps(result))
        return
    print(f"{trained.label}, {episodes} episodes")
    interval = result["confidence_interval"]
    within = " (95% interval {:.4g} to {:.4g})".format(*interval) if interval else ""
    print(f"mean return {result['mean_return']:.4g}{within}")
    if result["success_rate"] is not None:
        print(f"success rate {result['success_rate']:.0%}")
