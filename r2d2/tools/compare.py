"""Compares variants over their seeds."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.errors import InputError, nearest
from r2d2.monitor import jsonl, ranking
from r2d2.storage import checkpoints
from r2d2.storage.run_folder import RunFolder
from r2d2.tools import plot as plots
from r2d2.tools.across import aggregate, variants
from r2d2.tools.run_groups import RunGroup, differing, find_runs, grouped

ENOUGH_SEEDS = 5  # With fewer, a bootstrap's interval is far too narrow.
_SAME_BUDGET = 0.95


def compare(
    runs: str | Path | Sequence[str | Path],
    metric: str | None = None,
    episodes: int | None = None,
    across: str | None = None,
    plot: str | Path | None = None,
) -> dict[str, Any]:
    """Gives what `r2d2 compare --json` prints, for runs or folders of them."""
    out = plots.checked_plot(Path(plot), "--plot") if plot else None
    folders = find_runs([Path(x) for x in ([runs] if isinstance(runs, str | Path) else runs)])
    if across:
        variants(grouped(folders), across)  # It refuses before any episode is played.
    result, scores = _scored(folders, metric, episodes)
    compared = variants(grouped(list(scores)), across) if across else []
    if across:
        result["aggregate"] = aggregate(compared, scores)
    elif len({row["environment"] for row in result["groups"]}) > 1:
        result["warnings"].append(
            "Scores in different environments are not compared with each other. --across env.id "
            "sums them up."
        )
    if out:
        x, y = plots.clock(folders), result["curve"]
        panels = plots.by_task(compared, x, y) if across else {"": plots.curves(folders, x, y)}
        plots.draw(panels, x, y, out)
    return result


def _scored(
    runs: Sequence[RunFolder], metric: str | None, episodes: int | None
) -> tuple[dict[str, Any], dict[RunFolder, float]]:
    """A run's score is that of its final weights, or the last value of a metric.

    With `episodes` it is a fresh evaluation. So it is for a run that has not scored its final
    weights, unless no run has evaluated at all.
    """
    latest = {run: _latest(run) for run in runs}
    final = not metric and any("eval_return" in own for own in latest.values())
    metric = metric or ("eval_return" if final else "train_return")
    scores = {run: own[metric] for run, own in latest.items() if metric in own}
    for run, own in latest.items():
        unscored = final and own.get("eval_updates") != own.get("updates")
        if episodes or (unscored and checkpoints.listed(run.checkpoints)):
            result = _evaluated(run, episodes)
            scores[run], own["over_limit"] = result["mean_return"], result.get("over_limit")
            own["failed_episodes"] = result["failed_episodes"]
        elif metric != "eval_return":
            own["failed_episodes"] = own.get("train_failed_episodes")
    # A single evaluation at the end is no curve.
    periodic = all(own.get("evaluations", 0) > 1 for own in latest.values())
    if not scores:
        known = {name for own in latest.values() for name in own}
        raise InputError(f"No run has {metric}. {nearest(metric, known)} Or give --episodes.")
    groups = grouped(list(scores))
    rows = [_row(group, groups, scores, latest) for group in groups]
    rows.sort(key=lambda row: (row["over_limit"] / len(row["runs"]), -row["iqm"]))
    warnings = [f"{x.path} has no {metric}, and is left out." for x in runs if x not in scores]
    named = "the evaluation of its final weights" if final else f"the last {metric}"
    trained = all("train_return" in own for own in latest.values())
    return {
        "score": f"the mean of {episodes} fresh episodes" if episodes else named,
        "metric": metric,
        "curve": "train_return" if final and trained and not periodic else metric,
        "groups": rows,
        "pairs": list(_pairs(rows)),
        "warnings": warnings + list(_warnings(rows)),
    }, scores


def _evaluated(run: RunFolder, episodes: int | None) -> dict[str, Any]:
    from r2d2.tools.evaluate import score
    from r2d2.tools.load import open_trained

    trained = open_trained(run.path)
    return score(trained, episodes or trained.config.eval.episodes, 0)


def _latest(run: RunFolder) -> dict[str, Any]:
    latest: dict[str, Any] = {}
    for record in jsonl.each(run.metrics):
        new = record.get("eval_return") not in (None, latest.get("eval_return"))
        latest["evaluations"] = latest.get("evaluations", 0) + new
        latest |= {name: value for name, value in record.items() if value is not None}
    return latest


def _row(
    group: RunGroup, groups: list[RunGroup], scores: dict[Any, float], latest: dict[Any, Any]
) -> dict[str, Any]:
    own = [scores[run] for run in group.runs]
    iqm, *interval = ranking.estimate(own)
    return {
        "label": group.label,
        "environment": group.settings["env.id"],
        "settings": differing(group, groups),
        "runs": [str(run.path) for run in group.runs],
        "seeds": group.seeds,
        "env_steps": [latest[run].get("env_steps", 0) for run in group.runs],
        "updates": [latest[run].get("updates", 0) for run in group.runs],
        "scores": own,
        "over_limit": sum(bool(latest[run].get("over_limit")) for run in group.runs),
        "failed_episodes": [latest[run].get("failed_episodes") or 0 for run in group.runs],
        "iqm": iqm,
        "interval": interval if own[1:] else None,
    }


def _pairs(rows: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """The better of two first, by their places in `groups`."""
    for (one, better), (other, worse) in itertools.combinations(enumerate(rows), 2):
        if better["environment"] == worse["environment"]:
            both = better["scores"], worse["scores"]
            chance = float(ranking.chance_of_beating(*map(np.array, both)))
            interval = ranking.interval(ranking.chance_of_beating, *both)
            yield {"group": one, "other": other, "probability": chance, "interval": interval}


def _warnings(rows: list[dict[str, Any]]) -> Iterator[str]:
    for row in rows:
        seeds = len(set(row["seeds"]))
        if seeds < len(row["seeds"]):
            yield f"{row['label']} repeats a seed, so its runs are not independent."
        if row["over_limit"]:
            yield (
                f"{row['label']} is over its limits in {row['over_limit']} of {len(row['runs'])} "
                "runs, and ranks below those that keep them more often."
            )
        if crashed := sum(row["failed_episodes"]):
            yield f"{crashed:,} of the episodes behind the scores of {row['label']} crashed."
        if seeds < ENOUGH_SEEDS:
            yield (
                f"{row['label']} has too few seeds ({seeds}) for its interval to be trusted. "
                f"Run at least {ENOUGH_SEEDS}."
            )
    clock = "env_steps" if any(any(row["env_steps"]) for row in rows) else "updates"
    budgets = [steps for row in rows for steps in row[clock]]
    if min(budgets) < _SAME_BUDGET * max(budgets):
        yield f"The runs' budgets are unequal: from {min(budgets):,} to {max(budgets):,} {clock}."
