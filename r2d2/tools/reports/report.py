"""Writes one HTML file about a run: its curves, an episode, its inputs and the findings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from r2d2.config.layers import Overrides
from r2d2.config.stored import as_trained
from r2d2.envs.registry import problems_of
from r2d2.errors import InputError
from r2d2.files.paths import written_whole
from r2d2.messages import say
from r2d2.monitor import jsonl
from r2d2.monitor.findings import Finding, Played
from r2d2.monitor.health import Health
from r2d2.storage.run_folder import RunFolder
from r2d2.tools import plot
from r2d2.tools.load import Trained, open_trained
from r2d2.tools.reports import page
from r2d2.tools.reports.dependence import dependence
from r2d2.tools.reports.playing import play_for_findings, play_to_show

_EPISODE_BYTES = 2**29


def report(
    run: str | Path,
    out: str | Path | None = None,
    overrides: Overrides = (),
    episodes: int = 50,
    seed: int = 0,
) -> dict[str, Any]:
    """Gives what `r2d2 report --json` prints. The default `out` is report.html in the run."""
    folder = RunFolder(Path(run))
    if not folder.holds_run:
        raise InputError(f"{run} holds no run. Name a run's folder.")
    out = plot.replaceable(Path(out or folder.path / "report.html"), "--out", page.SIGNATURE)
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)
    curves = plot.of_run(folder)
    trained = open_trained(run, overrides, inspect=True)
    greedy = replace(trained.config.eval, greedy=True)
    trained = trained._replace(config=replace(trained.config, eval=greedy))
    played = shown = None
    inputs: dict[str, float] = {}
    if unplayed := _why_not_played(trained):
        say(unplayed)
    else:
        played = play_for_findings(trained, min(episodes, _most_episodes(folder, trained)), seed)
        shown = play_to_show(trained, played, seed)
        inputs = dependence(trained, played.trained)
    findings = _findings(folder, trained, played)
    title = f"{folder.path.resolve().name}: {trained.label}"
    text = page.render(page.Content(title, findings, curves, played, shown, inputs, unplayed))
    with written_whole(out) as partial:
        partial.write_text(text, "utf-8")
    return {
        "file": str(out),
        "findings": [finding._asdict() for finding in findings],
        "dependence": inputs,
    }


def _why_not_played(trained: Trained) -> str:
    if len(trained.graph.members) > 1:
        return "No episodes were played, as the run has several policies."
    if not trained.config.env.id:
        return "No episodes were played, as the run has no simulator. Give one with env.id."
    problems = [problem for _, problem in problems_of(trained.config.env)]
    return f"No episodes were played. {problems[0]}" if problems else ""


def _most_episodes(folder: RunFolder, trained: Trained) -> int:
    """Their observations are all in memory."""
    lengths = (record.get("episode/length") or 1 for record in jsonl.each(folder.metrics))
    row = sum(field.nbytes for field in trained.graph.env.observation_fields().values())
    return max(2, int(_EPISODE_BYTES / (row * max(lengths, default=1))))


def _findings(folder: RunFolder, trained: Trained, played: Played | None) -> list[Finding]:
    stored = as_trained(folder.config.read_text())
    env = trained.config.env
    discrete = not any(spec.continuous for spec in trained.graph.specs)
    mixed = bool(env.tasks or env.controls)
    health = Health(stored["log"]["window"], stored["stop"]["env_steps"], mixed, discrete)
    if trained.rivals:
        health.follow("eval_return")
    for record in jsonl.each(folder.metrics):
        health.add(record)
    return health.findings(played)
