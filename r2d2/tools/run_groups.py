"""Finds runs, and groups those that differ only by their seed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from r2d2.config.schema import unrelated_keys
from r2d2.config.secrets import without_secrets
from r2d2.config.settings import by_dotted_key
from r2d2.config.stored import as_trained
from r2d2.errors import InputError
from r2d2.files.urls import without_logins
from r2d2.storage.run_folder import RunFolder

_IN_THE_TITLE = ("env.id", "agent.name")


class RunGroup(NamedTuple):
    label: str
    settings: dict[str, Any]
    runs: list[RunFolder]
    seeds: list[int]


def find_runs(paths: Sequence[Path]) -> list[RunFolder]:
    """Each path is a run, or a folder with runs anywhere in it."""
    runs: dict[Path, RunFolder] = {}
    for path in paths:
        found = [RunFolder(file.parent) for file in sorted(path.rglob("metrics.jsonl"))]
        if not any(run.holds_run for run in found):
            raise InputError(f"{path} holds no run. Name a run's folder, or a folder of runs.")
        runs |= {run.path.resolve(): run for run in found if run.holds_run}
    return list(runs.values())


def grouped(runs: Sequence[RunFolder]) -> list[RunGroup]:
    groups: list[RunGroup] = []
    for run in runs:
        stored = without_secrets(as_trained(run.config.read_text()))
        settings = {k: x for k, x in by_dotted_key(stored).items() if k not in unrelated_keys()}
        settings |= run.starts()[-1].get("variables", {})  # Their fingerprints.
        if not (group := next((x for x in groups if x.settings == settings), None)):
            groups.append(group := RunGroup(_title(settings), settings, [], []))
        group.runs.append(run)
        group.seeds.append(stored["seed"])
    labelled = []
    for group in groups:
        own = differing(group, [other for other in groups if other.label == group.label])
        label = " ".join([group.label, *(f"{key}={value}" for key, value in own.items())])
        label = without_logins(label)
        label = label if label.isprintable() else repr(label)
        labelled.append(group._replace(label=label))
    return labelled


def differing(group: RunGroup, others: Sequence[RunGroup]) -> dict[str, Any]:
    settings = group.settings.items()
    return {k: x for k, x in settings if any(other.settings.get(k) != x for other in others)}


def _title(settings: dict[str, Any]) -> str:
    return " ".join(Path(settings[key]).name for key in _IN_THE_TITLE)
