"""Compare variants over their seeds: which is better, and how sure that is."""

import argparse
import contextlib
import json
import sys
from pathlib import Path
from typing import Any

from r2d2.cli.arguments import at_least
from r2d2.messages import say, show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dirs", nargs="+", type=Path, metavar="DIR", help="runs, or their folders")
    score = parser.add_mutually_exclusive_group()
    score.add_argument("--metric", metavar="KEY", help="of metrics.jsonl; default: the return")
    score.add_argument(
        "--episodes", type=at_least(1, 1_000_000), metavar="N", help="score each on fresh episodes"
    )
    parser.add_argument("--across", metavar="KEY", help="also aggregate over tasks, as of env.id")
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the curves")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.compare import compare

    with contextlib.redirect_stdout(sys.stderr):  # A simulator's prints must not spoil the JSON.
        result = compare(
            options.dirs, options.metric, options.episodes, options.across, options.plot
        )
    show(json.dumps(result) if options.json else _text(result))
    for warning in result["warnings"]:
        say(f"Warning: {warning}")


def _text(result: dict[str, Any]) -> str:
    from r2d2.monitor.tables import as_text, percent

    groups, rows = result["groups"], []
    keys = list(dict.fromkeys(key for group in groups for key in group["settings"]))
    for number, group in enumerate(groups):
        low, high = group["interval"] or (None, None)
        about = {"seeds": len(group["seeds"]), "iqm": group["iqm"], "low": low, "high": high}
        rows.append({"group": number} | about | {key: group["settings"].get(key) for key in keys})
    lines = [f"A run's score is {result['score']}. Intervals are of 95%.", as_text(rows)]
    for pair in result["pairs"]:
        chance = "{} ({} to {})".format(*map(percent, [pair["probability"], *pair["interval"]]))
        lines.append(f"The chance that {pair['group']} beats {pair['other']} is {chance}.")
    if "aggregate" in result:
        lines.append("Over all tasks, where each task's lowest run scores 0 and its highest 1:")
        lines.append(as_text([_summed(variant) for variant in result["aggregate"]]))
    return "\n".join(lines)


def _summed(variant: dict[str, Any]) -> dict[str, Any]:
    low, high = variant["interval"] or (None, None)
    return {"iqm": variant["iqm"], "low": low, "high": high} | variant["settings"]
