"""Search over settings and seeds: by grid, at random, or with a population."""

import argparse
from pathlib import Path

from r2d2.errors import RunError
from r2d2.messages import show


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="a sweep; see docs/sweeps.md")
    parser.add_argument(
        "--run-dir", type=Path, metavar="DIR", help="default: runs/sweep-FILE; it resumes there"
    )


def run(options: argparse.Namespace) -> None:
    from r2d2.monitor.tables import as_text
    from r2d2.storage.atomic import replace_text
    from r2d2.sweep.runner import sweep
    from r2d2.sweep.tables import as_csv, ranking, trial_row

    folder = options.run_dir or Path("runs", f"sweep-{options.file.stem}")
    table = sweep(options.file, folder)
    trials = [trial_row(trial, folder) for row in table for trial in row]
    for name, rows in ("trials", trials), ("ranking", ranking(table)):
        replace_text(folder / f"{name}.csv", as_csv(rows))
        show(f"{as_text(rows)}\n{folder / name}.csv\n")
    if failed := [row["run"] for row in trials if row["score"] is None]:
        raise RunError(
            f"{len(failed)} of the trials have no score. See {failed[0]}.log. The same "
            "command tries failed ones again. One that ended no episode needs a higher limit, and "
            "so a new --run-dir."
        )
