"""Write one HTML file that says how a run went, and why."""

import argparse
import contextlib
import json
import sys
from pathlib import Path

from r2d2.cli import arguments
from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", metavar="DIR", help="a run's folder")
    arguments.add_overrides(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="default: DIR/report.html")
    parser.add_argument(
        "--episodes", type=arguments.at_least(2, 1000), default=50, metavar="N", help="default: 50"
    )
    parser.add_argument("--seed", type=arguments.at_least(0), default=0, metavar="S")
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.reports.report import report

    arguments.hide_gpus()
    with contextlib.redirect_stdout(sys.stderr):  # A simulator's prints must not spoil the JSON.
        found = report(options.dir, options.out, options.overrides, options.episodes, options.seed)
    lines = [f"Finding: {x['evidence']} {x['advice']}" for x in found["findings"]]
    text = "\n".join([*(lines or ["No findings."]), f"Wrote {found['file']}"])
    show(json.dumps(found) if options.json else text)
