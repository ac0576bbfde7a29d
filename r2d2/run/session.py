"""The run around the learner's loop, on every rank: signals, reports and checkpoints."""

import contextlib
import signal
from typing import Any

from r2d2.learner.loop import Learner
from r2d2.run.outputs import Outputs
from r2d2.run.rank_states import RankStates
from r2d2.run.resume import Origin
from r2d2.system.errors import RunError
from r2d2.system.signals import Signals, exception_for


class Session:
    def __init__(
        self, learner: Learner, signals: Signals, outputs: Outputs | None, origin: Origin
    ) -> None:
        self._learner, self._signals, self._outputs = learner, signals, outputs
        self._folder = origin.folder
        self._ranks = RankStates(learner.group, learner.feed.mixer, list(origin.ranks))

    def learn(self) -> dict[str, Any]:
        """Runs the loop, saves however it ends, and gives the summary."""
        try:
            reason = self._learner.run(self)
        except Exception:
            # An update is applied whole or not at all, so the state is good whatever failed.
            with contextlib.suppress(Exception):  # The first error is the one to show.
                self._save(together=False)
                self._summarize(signal.Signals(self.signal).name if self.signal else "error")
            if self.signal:  # A scheduler signals the actors too, and they may go first.
                raise exception_for(self.signal) from None
            raise
        if not self._save(together=True):
            raise RunError(
                f"The last checkpoint could not be saved in {self._folder}. Older ones are "
                "intact: make room, then resume."
            )
        summary = self._summarize(reason)
        self.report(self._learner.record())
        return summary

    @property
    def signal(self) -> int | None:
        return self._signals.received

    def asked_to_stop(self) -> bool:
        return bool(self._outputs and self._outputs.asked_to_stop())

    def updated(self) -> None:
        if self._outputs:
            self._outputs.profile.updated()

    def report(self, record: dict[str, Any]) -> None:
        if self._outputs:
            self._outputs.report(record)

    def checkpoint(self) -> None:
        self._save(together=True)

    def _save(self, together: bool) -> bool:
        """After an error the other ranks may be gone, so rank 0 then saves alone."""
        ranks = self._ranks.collect(self._learner.progress.clock, together)
        saved = bool(self._outputs and self._outputs.checkpoint(ranks))
        if together:
            saved = self._learner.group.broadcast(saved)
            self._ranks.prune(saved)
        return saved

    def _summarize(self, reason: str) -> dict[str, Any]:
        ending = {"stopped_by": reason, "run_dir": str(self._folder)}
        summary = self._learner.progress.record() | ending
        if self._outputs:
            self._outputs.summarize(summary)
        return summary
