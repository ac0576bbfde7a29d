"""The tables that a sweep ends with."""

import csv
import io
import json
from pathlib import Path
from typing import Any

from r2d2.monitor.ranking import estimate
from r2d2.monitor.tables import Row
from r2d2.sweep.trial import Trial


def trial_row(trial: Trial, folder: Path) -> Row:
    row = {"run": str(folder / trial.path.name), "seed": trial.seed, **trial.chosen()}
    if trial.parts > 1:
        row["copied"] = " ".join(trial.history()["copied"])
    summary = trial.summary()
    row |= {"env_steps": summary.get("env_steps"), "score": trial.score()}
    return row | {"failed_episodes": summary.get("failed_episodes")}


def ranking(table: list[list[Trial]]) -> list[Row]:
    rows = []
    for number, trials in enumerate(table):
        scores = [score for trial in trials if (score := trial.score()) is not None]
        mean, low, high = estimate(scores) if scores else [None] * 3
        about = {"seeds": len(scores), "iqm": mean, "low": low, "high": high}
        if trials[0].sweep.config(trials[0].first, trials[0].seed).constraints:
            about["over_limit"] = sum(trial.over_limit() > 0 for trial in trials)
        about["failed_episodes"] = sum(x.summary().get("failed_episodes") or 0 for x in trials)
        rows.append({"trial": number, **trials[0].first, **about})
    # A choice whose runs fail is not to win on those that were lucky.
    return sorted(
        rows, key=lambda row: (-row["seeds"], row.get("over_limit", 0), -(row["iqm"] or 0))
    )


def as_csv(rows: list[Row]) -> str:
    def cell(value: Any) -> Any:
        if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")):
            return f"'{value}"  # A spreadsheet would run it as a formula.
        return json.dumps(value) if isinstance(value, dict | list | bool) else value

    text = io.StringIO()
    csv.writer(text).writerows(map(cell, row) for row in [rows[0], *(x.values() for x in rows)])
    return text.getvalue()
