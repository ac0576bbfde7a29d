"""The run around the learner's loop, on every rank: signals, reports and checkpoints."""

import contextlib
import signal
from typing import Any

from r2d2.devices import machine
from r2d2.errors import RunError
from r2d2.loop.progress import Vote
from r2d2.processes.signals import Signals, exception_for
from r2d2.run.assembly.assemble import Assembly
from r2d2.run.outputs import Outputs
from r2d2.run.saver import Saver
from r2d2.run.start.resume import Origin
from r2d2.scoring.standing import summarized


class Session:
    def __init__(self, parts: Assembly, outputs: Outputs | None, origin: Origin) -> None:
        learner = parts.learner
        self._standing = parts.scorer.standing
        self._learner, self._signals, self._outputs = learner, Signals(), outputs
        self._compiled = False
        self._folder, self._stored = origin.folder, origin.progress
        self._saver = Saver(learner.group, learner.feed.mixer, list(origin.ranks))

    def learn(self, signals: Signals) -> dict[str, Any]:
        """Runs the loop, saves however it ends, and gives the summary."""
        self._signals = signals
        with self._outputs.showing() if self._outputs else contextlib.nullcontext():
            return self._learn()

    def _learn(self) -> dict[str, Any]:
        try:
            reason = self._learner.run(self)
        except Exception:
            # An update is applied whole or not at all, so the state is good whatever failed.
            with contextlib.suppress(Exception):
                self._learner.settle()
            with contextlib.suppress(Exception):  # The first error is the one to show.
                self._save(together=False)
                self._summarize(signal.Signals(self.signal).name if self.signal else "error")
            if self.signal:  # A scheduler signals the actors too, and they may go first.
                raise exception_for(self.signal) from None
            raise
        with self._learner.group.bounded(patient=True):
            saved = self._save(together=True)
        if not saved:
            raise RunError(
                f"The last checkpoint could not be saved in {self._folder}. Older ones are "
                "intact: make room, then resume."
            )
        self._stored = dict(self._learner.progress.counts)
        summary = self._summarize(reason)
        self.report(self._learner.record())
        with self._learner.group.bounded(patient=True):
            summary = self._learner.group.broadcast(summary)  # Only rank 0 knows the scores.
        if reason.startswith("stop.") and reason != "stop.score" and not summary["updates"]:
            raise RunError(
                f"The run reached {reason} before its first update, so it has learned nothing. "
                f"Resume it with a higher {reason}."
            )
        return summary

    @property
    def signal(self) -> int | None:
        return self._signals.received

    def asked_to_stop(self) -> bool:
        return bool(self._outputs and self._outputs.asked_to_stop())

    def updated(self) -> None:
        if not self._compiled:
            self._compiled = True
            machine.give_back_memory()
        if self._outputs:
            self._outputs.profile.updated()

    def called_off(self) -> bool:
        return bool(self._outputs and self._outputs.called_off)

    def unwritten(self) -> list[str]:
        """What this rank could not write, though the last checkpoint is saved."""
        replay = [str(self._folder / "replay")] * bool(self._saver.writes.failing)
        return replay + (self._outputs.unwritten() if self._outputs else [])

    def report(self, record: dict[str, Any]) -> None:
        if self._outputs:
            self._outputs.report(record | self._standing.latest)

    def saving(self) -> dict[str, float]:
        return self._saver.vote()

    def save(self, vote: Vote, begin: bool) -> None:
        with self._learner.group.bounded(patient=True):
            self._saver.advance(vote)
            if begin and not self._saver.busy:
                self._begin_saving(together=True)
                if not self._learner.intervals.checkpoint:  # One for each round leaves no time.
                    self._saver.finish()

    def _begin_saving(self, together: bool) -> None:
        self._saver.finish(together)
        self._learner.settle()
        with self._learner.group.bounded():
            write = self._outputs.checkpoint() if self._outputs else None
        self._saver.begin(self._learner.progress.clock, write)

    def _save(self, together: bool) -> bool:
        """A second copy of the newest checkpoint would only push an older one out."""
        counts, stored = self._learner.progress.counts, self._stored
        if stored and all(counts[name] == stored[name] for name in ("updates", "env_steps")):
            return self._saver.finish(together) or True
        self._begin_saving(together)
        return self._saver.finish(together)

    def _summarize(self, reason: str) -> dict[str, Any]:
        ending = {"stopped_by": reason, "run_dir": str(self._folder)}
        summary = summarized(self._standing.record()) | ending
        if self._outputs:
            self._outputs.summarize(summary)
        return summary
