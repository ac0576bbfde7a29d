"""Draw learning curves over runs and seeds."""

import argparse
from pathlib import Path

from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "dirs", nargs="+", type=Path, metavar="DIR", help="runs, or folders of them"
    )
    parser.add_argument("--x", help="a key of metrics.jsonl; default: the steps, or updates")
    parser.add_argument("--y", default="train_return", help="a key of metrics.jsonl")
    parser.add_argument("--out", type=Path, default=Path("curves.png"), metavar="FILE")


def run(options: argparse.Namespace) -> None:
    from r2d2.tools.plot import checked_plot, clock, curves, draw
    from r2d2.tools.run_groups import find_runs

    out = checked_plot(options.out, "--out")
    runs = find_runs(options.dirs)
    x = options.x or clock(runs)
    lines = curves(runs, x, options.y)
    draw({"": lines}, x, options.y, out)
    show(f"Wrote {options.out}", *(line.label for line in lines), sep="\n  ")
