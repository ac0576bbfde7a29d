"""Lays a report out as HTML that needs no network. Jinja escapes all text."""

import base64
import io
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from r2d2.errors import missing_extra
from r2d2.monitor.findings import Finding, Played
from r2d2.tools import plot
from r2d2.tools.reports.playing import Shown

SIGNATURE = "A report written by r2d2"
_MOST_STEPS = 2000  # Of the episode, that the slider reaches.
_MOST_NUMBERS = 12  # Of one array, in a step's table.
_MOST_INPUTS = 20


class Content(NamedTuple):
    title: str
    findings: list[Finding]
    curves: Any  # A figure.
    played: Played | None
    shown: Shown | None
    inputs: dict[str, float]
    unplayed: str  # Why there are no episodes.


def render(content: Content) -> str:
    try:
        import jinja2
    except ImportError as error:
        raise missing_extra("A report", "plot") from error
    source = Path(__file__).with_name("page.html").read_text("utf-8")
    template = jinja2.Template(source, autoescape=True, undefined=jinja2.StrictUndefined)
    played, shown = content.played, content.shown
    return template.render(
        content._asdict(),
        signature=SIGNATURE,
        curves=_picture(content.curves),
        inputs=list(content.inputs.items())[:_MOST_INPUTS],
        returns=played and [_mean_return(played.trained), _mean_return(played.random)],
        timeline=shown and _picture(_timeline(shown)),
        steps=shown and _steps(shown),
        frames=shown and [[row, _jpeg(frame)] for row, frame in shown.frames.items()],
    )


def _mean_return(episodes: Any) -> str:
    return f"{np.mean([episode.rewards.sum() for episode in episodes]):.4g}"


def _timeline(shown: Shown) -> Any:
    episode = shown.episode
    actions = np.hstack([x.reshape(len(x), -1) for x in episode.actions])[:, :_MOST_NUMBERS]
    lines = {"value": shown.estimates.get("value"), "reward": episode.rewards, "action": actions}
    drawn = {name: values for name, values in lines.items() if values is not None}
    figure = plot.new_figure(10, 1.4 * len(drawn))
    panels = figure.subplots(len(drawn), sharex=True)
    for axes, (name, values) in zip(panels, drawn.items(), strict=True):
        axes.plot(values, drawstyle="steps-mid", linewidth=1)
        axes.set(ylabel=name)
        axes.grid(alpha=0.3)
    panels[-1].set(xlabel="step")
    return figure


def _steps(shown: Shown) -> list[list[list[str]]]:
    """For each step, the names and the values of what was seen, thought and done."""
    episode = shown.episode
    columns = {k: x for k, x in episode.observations.items() if x[0].size <= 4 * _MOST_NUMBERS}
    columns |= shown.estimates
    columns["action"] = np.hstack([x.reshape(len(x), -1) for x in episode.actions])
    columns["reward"] = episode.rewards
    steps = range(min(len(episode.rewards), _MOST_STEPS))
    return [[[name, _numbers(x[step])] for name, x in columns.items()] for step in steps]


def _numbers(values: np.ndarray) -> str:
    flat = np.ravel(values).astype(float)
    text = "  ".join(f"{x:.3g}" for x in flat[:_MOST_NUMBERS])
    return f"{text} …" if len(flat) > _MOST_NUMBERS else text


def _picture(figure: Any) -> str:
    figure.savefig(drawn := io.BytesIO(), format="png", dpi=130)
    return _inline("png", drawn.getvalue())


def _jpeg(frame: np.ndarray) -> str:
    from PIL import Image

    if frame.dtype.kind == "f" and frame.max() <= 1:
        frame = 255 * frame
    image = Image.fromarray(frame.astype(np.uint8).squeeze()).convert("RGB")
    image.save(drawn := io.BytesIO(), "jpeg", quality=80)
    return _inline("jpeg", drawn.getvalue())


def _inline(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
