"""Compares variants over several tasks at once, as Agarwal et al. 2021 recommend."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from r2d2.errors import InputError, nearest
from r2d2.monitor import ranking
from r2d2.storage.run_folder import RunFolder
from r2d2.tools.run_groups import RunGroup, label_of, varied_keys

Tasks = dict[str, RunGroup]  # By the task's name.


class Variant(NamedTuple):
    label: str
    settings: dict[str, Any]
    tasks: Tasks


def variants(groups: Sequence[RunGroup], key: str) -> list[Variant]:
    """A setting that differs only from task to task is a part of the task."""
    by_task: dict[str, list[RunGroup]] = {}
    for group in groups:
        if key not in group.settings:
            raise InputError(f"--across: no setting {key}. {nearest(key, group.settings)}")
        by_task.setdefault(str(group.settings[key]), []).append(group)
    keys = dict.fromkeys(name for own in by_task.values() for name in varied_keys(own))
    found: dict[str, Variant] = {}
    for task, own in by_task.items():
        for group in own:
            settings = {name: group.settings.get(name) for name in keys}
            label = label_of("", settings) or "all runs"
            found.setdefault(label, Variant(label, settings, {})).tasks[task] = group
    for variant in found.values():
        if missing := [task for task in by_task if task not in variant.tasks]:
            raise InputError(
                f"{variant.label} has no run with {key}={missing[0]}, so its aggregate would be of "
                "other tasks. Train one, or leave out that variant's or that task's runs."
            )
    return list(found.values())


def aggregate(
    compared: Sequence[Variant], scores: Mapping[RunFolder, float]
) -> list[dict[str, Any]]:
    """The best first. On each task, the lowest run of all scores 0 and the highest 1."""
    ranges = {}
    for task in compared[0].tasks:
        every = [scores[run] for variant in compared for run in variant.tasks[task].runs]
        ranges[task] = min(every), (max(every) - min(every)) or 1
    rows: list[dict[str, Any]] = []
    for variant in compared:
        normalized = {
            task: [(scores[run] - lowest) / span for run in variant.tasks[task].runs]
            for task, (lowest, span) in ranges.items()
        }
        iqm, *interval = ranking.stratified_estimate(list(normalized.values()))
        several = any(len(own) > 1 for own in normalized.values())
        row = {"label": variant.label, "settings": variant.settings, "scores": normalized}
        rows.append(row | {"iqm": iqm, "interval": interval if several else None})
    return sorted(rows, key=lambda row: -row["iqm"])
