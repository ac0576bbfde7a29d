"""Search over settings and seeds: by grid, at random, or with a population."""

import argparse
import csv
import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

from r2d2.config.errors import RunError

if TYPE_CHECKING:
    from r2d2.run.trial import Trial

Row = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a sweep; see docs/sweeps.md")
    parser.add_argument(
        "--run-dir", type=Path, metavar="DIR", help="default: runs/sweep-FILE; it resumes there"
    )


def run(options: argparse.Namespace) -> None:
    from r2d2.run.sweep import sweep
    from r2d2.storage.atomic import replace_text

    folder = options.run_dir or Path("runs", f"sweep-{options.file.stem}")
    table = sweep(options.file, folder)
    trials = [_trial_row(trial, folder) for row in table for trial in row]
    for name, rows in ("trials", trials), ("ranking", _ranking(table)):
        replace_text(folder / f"{name}.csv", _as_csv(rows))
        print(f"{_as_text(rows)}\n{folder / name}.csv\n")
    if failed := [row["run"] for row in trials if row["score"] is None]:
        raise RunError(
            f"{len(failed)} of the trials have no score. See {failed[0]}.log. A run "
            "that ended no episode needs a higher limit; the same command tries failed ones again."
        )


def _trial_row(trial: "Trial", folder: Path) -> Row:
    row = {"run": str(folder / trial.path.name), "seed": trial.seed, **trial.chosen()}
    if trial.parts > 1:
        row["copied"] = " ".join(trial.history()["copied"])
    return row | {"env_steps": trial.summary().get("env_steps"), "score": trial.score()}


def _ranking(table: list[list["Trial"]]) -> list[Row]:
    from r2d2.monitor.ranking import estimate

    rows = []
    for number, trials in enumerate(table):
        scores = [score for trial in trials if (score := trial.score()) is not None]
        mean, low, high = estimate(scores) if scores else [None] * 3
        about = {"seeds": len(scores), "iqm": mean, "low": low, "high": high}
        rows.append({"trial": number, **trials[0].first, **about})
    return sorted(rows, key=lambda row: (not row["seeds"], -(row["iqm"] or 0)))


def _as_csv(rows: list[Row]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
            return f"'{value}"  # A spreadsheet would run it as a formula.
        return json.dumps(value) if isinstance(value, dict | list | bool) else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in [rows[0], *(x.values() for x in rows)])
    return text.getvalue()


def _as_text(rows: list[Row]) -> str:
    def cell(value: Any) -> str:
        if isinstance(value, float):
            return f"{value:.4g}"
        return value if isinstance(value, str) and value.isprintable() else json.dumps(value)

    lines = [list(map(cell, row)) for row in [rows[0], *(x.values() for x in rows)]]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
