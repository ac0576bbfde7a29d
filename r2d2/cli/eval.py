"""Score a trained policy on fresh episodes."""

import argparse
import contextlib
import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from r2d2.cli import arguments
from r2d2.config.constraints import over_limit
from r2d2.errors import InputError, RunError
from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dir", metavar="DIR", help=f"{arguments.RUN_HELP}; with --policy, also a config"
    )
    parser.add_argument("--policy", metavar="file.py:name", help="score your own function or class")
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
    from r2d2.config.load import load_without_agent
    from r2d2.run.start.request import check_environment
    from r2d2.tools.evaluate import extent, film, score, score_script
    from r2d2.tools.load import open_trained

    if options.policy:
        options.dir, options.overrides = arguments.name_and_overrides(
            options.dir, options.overrides
        )
        if options.video or options.best or options.greedy is not None:
            raise InputError("--video, --best, --greedy and --sample are for a run, not --policy.")
    overrides = arguments.policy_overrides(options)
    if options.against:
        overrides.append(f"eval.against={json.dumps(options.against, ensure_ascii=False)}")
    with contextlib.redirect_stdout(sys.stderr):  # A simulator's prints must not spoil the JSON.
        episodes, seed = extent(options.overrides, options.episodes, options.seed)
        if label := options.policy:
            is_run = options.dir and Path(options.dir).is_dir()
            config = (
                open_trained(options.dir, overrides).config
                if is_run
                else load_without_agent(options.dir or {}, overrides, check_environment)
            )
            result = score_script(options.policy, config, episodes, seed)
        else:
            trained = open_trained(options.dir, overrides, options.best)
            if options.video:
                film(trained, episodes, seed, options.video)
            label, result = trained.label, score(trained, episodes, seed)
    if options.json:
        show(json.dumps(result))
    else:
        each = " of each task" * ("tasks" in result)
        show(f"{label}, {episodes} episodes{each}", *_lines(result), sep="\n")
    if result["failed_episodes"] == len(result["returns"]):
        raise RunError("Every episode crashed. Fix the cause above.")


def _lines(result: dict[str, Any]) -> Iterator[str]:
    from r2d2.monitor.tables import percent

    def within(interval: list[float] | None, form: Callable[[float], str] = "{:.4g}".format) -> str:
        return f" (95% interval {form(interval[0])} to {form(interval[1])})" if interval else ""

    yield f"mean return {result['mean_return']:.4g}{within(result['confidence_interval'])}"
    if result["success_rate"] is not None:
        yield f"success rate {percent(result['success_rate'])}"
    for name, cost in result.get("costs", {}).items():
        limit = result["limits"][name]
        over = over_limit({name: {"limit": limit}}, {name: cost})
        yield f"cost {name}: {cost:.4g}, {'over' if over else 'within'} its limit of {limit:.4g}"
    if result["cut_episodes"]:
        yield f"{result['cut_episodes']} episodes were cut at eval.max_steps"
    if result["failed_episodes"]:
        yield f"{result['failed_episodes']} episodes crashed, and count with what they had earned"
    if "against" in result:
        won = f"won {percent(result['win_rate'])}{within(result['win_rate_interval'], percent)}"
        others = f"drew {percent(result['draw_rate'])}, lost {percent(result['loss_rate'])}"
        yield f"against {result['against']}: {won}, {others}"
    for name, own in result.get("tasks", {}).items():
        yield f"task {name}: {own['mean_return']:.4g}{within(own['confidence_interval'])}"
    for name, own in result["info"].items():
        yield f"info {name}: {own['mean']:.4g}{within(own['confidence_interval'])}"
