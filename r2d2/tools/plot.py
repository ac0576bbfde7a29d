"""Learning curves. Runs that differ only by their seed make one curve."""

import array
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from r2d2.errors import InputError, missing_extra, nearest
from r2d2.files.paths import checked_output, new_output, written_whole
from r2d2.messages import say
from r2d2.monitor import jsonl
from r2d2.monitor.ranking import interquartile_mean, interval
from r2d2.storage.run_folder import RunFolder
from r2d2.tools.across import Variant
from r2d2.tools.run_groups import grouped

_MOST_POINTS, _BAND_POINTS = 2000, 200
_SIGNATURE = "Curves drawn by r2d2"
_MAIN = (
    "train_return",
    "episode/length",
    "policy/entropy",
    "value/explained_variance",
    "value/mean",
    "validation/loss",
    "eval_return",
)
_SIGNED_IN = {".png": "Software", ".svg": "Creator", ".pdf": "Creator"}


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


def clock(runs: Sequence[RunFolder]) -> str:
    """Offline runs take no steps."""
    stepped = any(record.get("env_steps") for run in runs for record in jsonl.each(run.metrics))
    return "env_steps" if stepped else "updates"


def curves(runs: Sequence[RunFolder], x: str, y: str) -> list[Curve]:
    points, lacking = {}, list[InputError]()
    for run in runs:
        try:
            points[run] = points_of(run, x, y)
        except InputError as error:
            lacking.append(error)
    if not points:
        raise lacking[0]
    for problem in lacking:
        say(f"Left out: {str(problem).partition(' Did you mean')[0]}")
    return [
        Curve.of(f"{label} ({len(own)} run{'s' * (len(own) > 1)})", [points[run] for run in own])
        for label, _, own, _ in grouped(list(points))
    ]


def by_task(compared: Sequence[Variant], x: str, y: str) -> dict[str, list[Curve]]:
    """Each task has the variants in one order, and so in the same colours."""
    return {
        Path(task).name: [
            Curve.of(variant.label, [points_of(run, x, y) for run in variant.tasks[task].runs])
            for variant in compared
        ]
        for task in compared[0].tasks
    }


def checked_plot(out: Path, option: str) -> Path:
    return replaceable(out, option, _SIGNATURE)


def replaceable(out: Path, option: str, signature: str) -> Path:
    """It may take the place of an earlier file with this signature, and of no other."""
    real = checked_output(out, option)
    ours = real.exists() and real.stat().st_size < 2**26 and signature.encode() in real.read_bytes()
    return real if ours else new_output(out, option)


def new_figure(width: float, height: float) -> Any:
    """A notebook shows it without pyplot."""
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise missing_extra("Drawing", "plot") from error

    class Shown(Figure):
        def _repr_png_(self) -> bytes:
            self.savefig(drawn := io.BytesIO(), format="png")
            return drawn.getvalue()

    return Shown((width, height), layout="constrained")


def of_run(run: RunFolder, metrics: Sequence[str] = ()) -> Any:
    """A figure with a panel for each of these metrics, or of the main ones that it has logged."""
    x = clock([run])
    logged = {k for record in jsonl.each(run.metrics) for k in record if record[k] is not None}
    shown = metrics or [name for name in _MAIN if name in logged][:6] or ["updates"]
    figure, panels = _grid(len(shown), 3.4, 2.3)
    for axes, name in zip(panels, shown, strict=True):
        _draw_on(axes, [Curve.of(name, [points_of(run, x, name)])])
        axes.set_title(name, parse_math=False, fontsize="medium")
        axes.set(xlabel=x)
    return figure


def draw(panels: Mapping[str, Sequence[Curve]], x: str, y: str, out: Path) -> None:
    """`panels` go by their titles. The first one's labels stand for all."""
    figure, places = _grid(len(panels), *((4.5, 3.2) if len(panels) > 1 else (8, 4.5)))
    if out.suffix[1:].lower() not in figure.canvas.get_supported_filetypes():
        raise InputError(f"Cannot draw to {out.name}. End its name in .png, .svg or .pdf.")
    import matplotlib

    with matplotlib.rc_context({"text.parse_math": False}):
        for axes, (title, lines) in zip(places, panels.items(), strict=True):
            handles = _draw_on(axes, lines)
            axes.set_title(title, parse_math=False)
            axes.set_xlabel(x, parse_math=False)
            axes.set_ylabel(y, parse_math=False)
            if axes is places[0]:
                axes.legend(handles, [line.label for line in lines], fontsize="small")
        key = _SIGNED_IN.get(out.suffix.lower())
        signed: dict[str, Any] = {"metadata": {key: _SIGNATURE}} if key else {}
        figure.savefig(drawn := io.BytesIO(), format=out.suffix[1:].lower(), dpi=120, **signed)
    with written_whole(out) as partial:
        partial.write_bytes(drawn.getvalue())


def _grid(count: int, width: float, height: float) -> tuple[Any, list[Any]]:
    columns = min(count, 3)
    rows = -(-count // columns)
    figure = new_figure(width * columns, height * rows)
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _draw_on(axes: Any, lines: Sequence[Curve]) -> list[Any]:
    """The interquartile mean over seeds, in its 95% bootstrap interval."""
    handles = []
    for _, xs, ys in lines:
        known = ~np.isnan(ys).all(0)
        xs, scores = xs[known], [own[~np.isnan(own)] for own in ys.T[known]]
        middle = list(map(interquartile_mean, scores)) if len(ys) > 1 else ys[0, known]
        handles += axes.plot(xs, middle, marker="." if len(xs) < 20 else None)
        if len(ys) > 1:
            some = np.unique(np.linspace(0, len(xs) - 1, _BAND_POINTS).astype(int))
            band = np.transpose([interval(interquartile_mean, scores[place]) for place in some])
            axes.fill_between(xs[some], *band, color=handles[-1].get_color(), alpha=0.2, lw=0)
    axes.grid(alpha=0.3)
    axes.locator_params(axis="x", nbins=5)
    return handles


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
