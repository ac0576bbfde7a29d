"""Progress for a person: a live bar on a terminal or in a notebook, plain lines elsewhere."""

import datetime
import html
import sys
from collections import deque
from typing import Any, cast

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from r2d2.config.supervision import StopSettings
from r2d2.messages import Forgiving

_RECENT = 12  # The records over which rates are taken. Steps and updates come in bursts.


class _Lines:
    def show(self, text: str, done: float | None) -> None:
        """`done` is the share of the time that has passed, if that is known."""
        Forgiving(sys.stdout).write(f"{text}\n")

    def close(self) -> None:
        pass


class _TerminalBar(_Lines):
    def __init__(self) -> None:
        columns = BarColumn(12), TextColumn("{task.description}", markup=False)
        console = Console(file=cast(Any, Forgiving(sys.stdout)))
        self._bar = Progress(*columns, console=console, refresh_per_second=2)
        self._task = self._bar.add_task("starting", total=None)
        self._bar.start()

    def show(self, text: str, done: float | None) -> None:
        total = None if done is None else 1
        self._bar.update(self._task, description=text, completed=done, total=total)

    def close(self) -> None:
        self._bar.stop()


class _NotebookBar(_Lines):
    def __init__(self) -> None:
        display = sys.modules["IPython.display"].display
        self._output = display(self._forms("starting", None), raw=True, display_id=True)

    def show(self, text: str, done: float | None) -> None:
        self._output.update(self._forms(text, done), raw=True)

    @staticmethod
    def _forms(text: str, done: float | None) -> dict[str, str]:
        value = "" if done is None else f' value="{done:.3f}"'
        bar = f"<progress{value}></progress> <samp>{html.escape(text)}</samp>"
        return {"text/html": bar, "text/plain": text}


def _place_to_show() -> _Lines:
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _NotebookBar()
    return _TerminalBar() if sys.stdout and sys.stdout.isatty() else _Lines()


class Display:
    def __init__(self, stop: StopSettings, clock: str, start: dict[str, Any]) -> None:
        self._stop, self._clock, self._start = stop, clock, start
        self._recent = deque([start], _RECENT)  # Those at which the clock had moved.
        self._place = _place_to_show()

    def write(self, record: dict[str, Any]) -> None:
        clock = self._clock
        unit = "updates" if clock == "updates" else "steps"
        parts = [f"{record[clock]:,} {unit}", f"{self._rate(record, clock):,.0f} {unit}/s"]
        for name, key in ("return", "train_return"), ("eval", "eval_return"):
            if record[key] is not None:
                parts.append(f"{name} {record[key]:.4g}")
        for name, key in ("training", "train_failed_episodes"), ("eval", "failed_episodes"):
            if record.get(key):
                parts.append(f"{record[key]:,} crashed in {name}")
        if record["train_return"] is None and "episode/reward_per_step" in record:
            parts.append(f"reward per step {record['episode/reward_per_step']:.4g}")
        if "validation/loss" in record:
            parts.append(f"validation loss {record['validation/loss']:.3g}")
        if "replay/steps" in record and record["updates"] == self._start["updates"]:
            parts.append("filling replay")
        left = self._seconds_left(record)
        if left is not None:
            parts.append(f"{datetime.timedelta(seconds=round(min(left, 1e9)))} left")
        spent = record["seconds"] - self._start["seconds"]
        done = None if left is None else spent / max(spent + left, 1e-9)
        limit = getattr(self._stop, clock)
        self._place.show("  ".join(parts), 1 if limit and record[clock] >= limit else done)
        self._remember(record)

    def close(self) -> None:
        self._place.close()

    def _remember(self, record: dict[str, Any]) -> None:
        """Compiling and filling replay go at other rates than training, and are forgotten."""
        if not self._has_trained(self._recent[0]):
            self._recent.clear()
        if not self._recent or record[self._clock] > self._recent[-1][self._clock]:
            self._recent.append(record)

    def _has_trained(self, record: dict[str, Any]) -> bool:
        return record["updates"] > self._start["updates"]

    def _rate(self, record: dict[str, Any], name: str) -> float:
        oldest = self._recent[0]
        return (record[name] - oldest[name]) / max(record["seconds"] - oldest["seconds"], 1e-9)

    def _seconds_left(self, record: dict[str, Any]) -> float | None:
        """Until the nearest limit."""
        if not self._has_trained(self._recent[0]):
            return None
        estimates = []
        for name, limit in vars(self._stop).items():
            if limit is not None and name in record and (rate := self._rate(record, name)):
                estimates.append(max(limit - record[name], 0) / rate)
        return min(estimates, default=None)
