"""Progress for a person: one live line on a terminal, plain lines elsewhere."""

import datetime
import sys
from typing import Any, cast

from rich.console import Console
from rich.progress import BarColumn, Progress, TextColumn

from r2d2.config.supervision import StopSettings
from r2d2.messages import Forgiving


class Display:
    def __init__(self, stop: StopSettings, clock: str, start: dict[str, Any]) -> None:
        self._stop, self._clock, self._start, self._bar = stop, clock, start, None
        self._warm: dict[str, Any] | None = None  # The first record after an update.
        self._out = cast(Any, Forgiving(sys.stdout))
        if sys.stdout and sys.stdout.isatty():
            columns = BarColumn(12), TextColumn("{task.description}", markup=False)
            self._bar = Progress(*columns, console=Console(file=self._out), refresh_per_second=2)
            self._task = self._bar.add_task("starting", total=None)
            self._bar.start()

    def write(self, record: dict[str, Any]) -> None:
        clock = self._clock
        unit = "updates" if clock == "updates" else "steps"
        speed = record.get(f"speed/{clock}_per_second", 0)
        parts = [f"{record[clock]:,} {unit}", f"{speed:,.0f} {unit}/s"]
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
        if self._bar is None:
            self._out.write("  ".join(parts) + "\n")
        else:
            total = None if left is None else record["seconds"] + left
            self._bar.update(
                self._task, description="  ".join(parts), completed=record["seconds"], total=total
            )

    def close(self) -> None:
        if self._bar is not None:
            self._bar.stop()

    def _seconds_left(self, record: dict[str, Any]) -> float | None:
        """Until the nearest limit. Compiling and filling replay come before the rate is taken."""
        if not self._warm:
            self._warm = record if record["updates"] > self._start["updates"] else None
            return None
        elapsed, estimates = record["seconds"] - self._warm["seconds"], []
        for name, limit in vars(self._stop).items():
            if limit is not None and name in record and (done := record[name] - self._warm[name]):
                estimates.append(max(limit - record[name], 0) * elapsed / done)
        return min(estimates, default=None)
