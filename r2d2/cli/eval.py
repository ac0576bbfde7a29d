"""Score a trained policy on fresh episodes."""

import argparse
import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from r2d2.cli import arguments
from r2d2.system.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help=arguments.RUN_HELP)
    arguments.add_overrides(parser)
    parser.add_argument(
        "--episodes", type=arguments.at_least(1, 1_000_000), metavar="N", help="default: 100"
    )
    parser.add_argument("--seed", type=arguments.at_least(0), metavar="S", help="default: 0")
    arguments.add_policy_choice(parser)
    parser.add_argument(
        "--against", metavar="WHO", help="a game's opponent: random, self, a run, or file.py:name"
    )
    parser.add_argument("--video", type=Path, metavar="FILE", help="film episodes to .mp4 or .gif")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.evaluate import extent, film, score
    from r2d2.tools.load import open_trained

    overrides = arguments.policy_overrides(options)
    if options.against:
        overrides.append(f"eval.against={json.dumps(options.against, ensure_ascii=False)}")
    with contextlib.redirect_stdout(sys.stderr):  # A simulator's prints must not spoil the JSON.
        trained = open_trained(options.dir, overrides, options.best)
        episodes, seed = extent(options.overrides, options.episodes, options.seed)
        if options.video:
            film(trained, episodes, seed, options.video)
        result = score(trained, episodes, seed)
    if options.json:
        show(json.dumps(result))
        return
    each = " of each task" * ("tasks" in result)
    show(f"{trained.label}, {episodes} episodes{each}", *_lines(result), sep="\n")


def _lines(result: dict[str, Any]) -> Iterator[str]:
    def within(interval: list[float] | None, form: str = ".4g") -> str:
        return f" (95% interval {interval[0]:{form}} to {interval[1]:{form}})" if interval else ""

    yield f"mean return {result['mean_return']:.4g}{within(result['confidence_interval'])}"
    if result["success_rate"] is not None:
        yield f"success rate {result['success_rate']:.0%}"
    if "against" in result:
        won = f"won {result['win_rate']:.1%}{within(result['win_rate_interval'], '.1%')}"
        others = f"drew {result['draw_rate']:.1%}, lost {result['loss_rate']:.1%}"
        yield f"against {result['against']}: {won}, {others}"
    for name, own in result.get("tasks", {}).items():
        yield f"task {name}: {own['mean_return']:.4g}{within(own['confidence_interval'])}"
    for name, own in result["info"].items():
        yield f"info {name}: {own['mean']:.4g}{within(own['confidence_interval'])}"
