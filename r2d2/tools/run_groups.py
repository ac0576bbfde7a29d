"""Finds runs, and groups those that differ only by their seed."""

from collections.abc import Iterable, Sequence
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
        label = label_of(group.label, own)
        labelled.append(group._replace(label=label))
    return labelled


def label_of(title: str, settings: dict[str, Any]) -> str:
    label = " ".join([title, *(f"{key}={value}" for key, value in settings.items())]).strip()
    label = without_logins(label)
    return label if label.isprintable() else repr(label)


def differing(group: RunGroup, groups: Sequence[RunGroup]) -> dict[str, Any]:
    return {key: group.settings[key] for key in varied_keys(groups) if key in group.settings}


def varied_keys(groups: Sequence[RunGroup]) -> list[str]:
    """Those that the user has varied. Defaults that only follow them are left out."""
    keys = dict.fromkeys(key for group in groups for key in group.settings)

    def kinds(names: Iterable[str]) -> int:
        return len({repr([group.settings.get(key) for key in names]) for group in groups})

    starts = [start for group in groups for run in group.runs for start in run.starts()]
    stated = {key for start in starts for key in start.get("stated", [])}
    different = [key for key in keys if kinds([key]) > 1]
    varied = [key for key in different if key in stated]
    for key in different:  # A variable, a resume or the hardware may have set them apart.
        if kinds([*varied, key]) > kinds(varied):
            varied.append(key)
    return varied


def _title(settings: dict[str, Any]) -> str:
    return " ".join(Path(settings[key]).name for key in _IN_THE_TITLE)
