"""Learning curves. Runs that differ only by their seed make one curve."""

import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from r2d2.config import yaml_reader
from r2d2.config.settings import by_dotted_key
from r2d2.monitor import jsonl
from r2d2.storage.run_folder import RunFolder
from r2d2.system.errors import InputError, missing_extra, nearest
from r2d2.system.messages import say

_MOST_POINTS = 2000
_NO_EFFECT = ("stop.", "log.", "checkpoint.")


class Curve(NamedTuple):
    label: str
    x: np.ndarray
    y: np.ndarray  # [runs, points]. NaN where a run has not begun or has ended.

    @classmethod
    def of(cls, label: str, runs: Sequence[np.ndarray]) -> "Curve":
        """Each run is `[2, points]`, with x and y."""
        grid = np.unique(np.concatenate([points[0] for points in runs]))
        grid = np.linspace(grid[0], grid[-1], _MOST_POINTS) if len(grid) > _MOST_POINTS else grid
        # Runs with one limit end a few steps apart. The last must not stand for them all.
        values = [
            np.interp(grid, xs, ys, np.nan, ys[-1] if xs[-1] > 0.99 * grid[-1] else np.nan)
            for xs, ys in runs
        ]
        return cls(label, grid, np.array(values))


def find_runs(paths: Sequence[Path]) -> list[RunFolder]:
    """Each path is a run, or a folder with runs anywhere in it."""
    runs: dict[Path, RunFolder] = {}
    for path in paths:
        found = [RunFolder(file.parent) for file in sorted(path.rglob("metrics.jsonl"))]
        if not any(run.holds_run for run in found):
            raise InputError(f"{path} holds no run. Name a run's folder, or a folder of runs.")
        runs |= {run.path.resolve(): run for run in found if run.holds_run}
    return list(runs.values())


def clock(runs: Sequence[RunFolder]) -> str:
    """Offline runs take no steps."""
    stepped = any(record.get("env_steps") for run in runs for record in jsonl.each(run.metrics))
    return "env_steps" if stepped else "updates"


def curves(runs: Sequence[RunFolder], x: str, y: str) -> list[Curve]:
    groups: list[tuple[dict[str, Any], list[np.ndarray]]] = []
    lacking: list[InputError] = []
    for run in runs:
        try:
            settings, points = _settings(run), points_of(run, x, y)
        except InputError as error:
            lacking.append(error)
            continue
        same = next((group for other, group in groups if other == settings), None)
        if same is None:
            groups.append((settings, [points]))
        else:
            same.append(points)
    if not groups:
        raise lacking[0]
    for problem in lacking:
        say(f"Left out: {str(problem).partition(' Did you mean')[0]}")
    result = []
    for settings, group in groups:
        kin = [other for other, _ in groups if _title(other) == _title(settings)]
        differing = [f"{k}={v}" for k, v in settings.items() if any(o.get(k) != v for o in kin)]
        count = f"({len(group)} run{'s' * (len(group) > 1)})"
        result.append(Curve.of(" ".join([_title(settings), *differing, count]), group))
    return result


def draw(lines: Sequence[Curve], x: str, y: str, out: Path) -> None:
    """The mean over seeds, in a band from the lowest to the highest."""
    try:
        import matplotlib
        from matplotlib.figure import Figure
    except ImportError as error:
        raise missing_extra("r2d2 plot", "plot") from error
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure((8, 4.5), layout="constrained")
        if out.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
            raise InputError(f"Cannot draw to {out.name}. End its name in .png, .svg or .pdf.")
        axes, handles = figure.subplots(), []
        for _, xs, ys in lines:
            handles += axes.plot(xs, np.nanmean(ys, 0), marker="." if len(xs) < 20 else None)
            band = np.nanmin(ys, 0), np.nanmax(ys, 0)
            axes.fill_between(xs, *band, color=handles[-1].get_color(), alpha=0.2, linewidth=0)
        axes.set(xlabel=x, ylabel=y)
        axes.grid(alpha=0.3)
        axes.legend(handles, [line.label for line in lines], fontsize="small")
        out.parent.mkdir(parents=True, exist_ok=True)
        figure.savefig(out, dpi=120)


def _title(settings: dict[str, Any]) -> str:
    return " ".join(Path(settings[key]).name for key in ("env.id", "agent.name"))


def _settings(run: RunFolder) -> dict[str, Any]:
    flat = by_dotted_key(yaml_reader.plain(yaml_reader.read(run.config, [])))
    return {key: value for key, value in flat.items() if not key.startswith(_NO_EFFECT)}


def points_of(run: RunFolder, x: str, y: str) -> np.ndarray:
    known, pairs = set[str](), array.array("d")
    for record in jsonl.each(run.metrics):
        if record.get(x) is not None and record.get(y) is not None:
            pairs.extend([record[x], record[y]])
        elif not pairs:
            known.update(key for key, value in record.items() if value is not None)
    if not pairs:
        name = y if x in known else x
        raise InputError(f"{run.path} has not logged {name}. {nearest(name, known)}")
    return np.reshape(pairs, (-1, 2)).T
