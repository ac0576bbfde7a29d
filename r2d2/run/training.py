"""A run that has started. It can learn several times before it ends."""

import contextlib
import shlex
import signal
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from r2d2 import seeds
from r2d2.config.settings import Config
from r2d2.errors import RunError
from r2d2.messages import say
from r2d2.processes.signals import Signals, exception_for
from r2d2.run.start.opening import Opened
from r2d2.run.start.request import Request
from r2d2.run.start.resume import check_spaces, policy_in
from r2d2.user_code.in_memory import is_in_memory

if TYPE_CHECKING:
    from r2d2.learner.state import Policies


class Training:
    def __init__(
        self, opened: Opened, callbacks: Sequence[Any], stack: contextlib.ExitStack
    ) -> None:
        """Starts the actors and builds the learner. Closing `stack` ends them."""
        from r2d2.run.assembly.placement import place

        config, group, origin, request = opened.config, opened.group, opened.origin, opened.request
        self._opened = opened
        self._tell = say if request else lambda text: None
        self._tell(f"{'Resuming' if origin.progress else 'Starting'} {origin.folder}")
        # A resumed run must not play the episodes of an earlier start again.
        seed = seeds.derive(config.seed, "start", origin.start)
        self._placement = place(config, group, seed, stack, origin.start)
        self._tell("\n".join(group.gather(self._placement.plan.describe(group))))

        from r2d2.run.assembly.assemble import assemble
        from r2d2.run.outputs import Outputs
        from r2d2.run.session import Session

        restore = partial(_restore, request)
        parts = assemble(config, group, self._placement, restore, seed, origin, stack, self._tell)
        parts.learner.trainer.trace()
        self._parts = parts
        self._sinks = stack.enter_context(contextlib.ExitStack())
        outputs = Outputs(request, parts, callbacks, self._sinks) if request else None
        self._session = Session(parts, outputs, origin)
        self._unwritten: list[list[str]] = []

    def learn(self, signals: Signals, more: int | None = None) -> dict[str, Any]:
        """Until a limit of its config, or for that much `more` of its clock. It ends saved."""
        config, session = self._opened.config, self._session
        progress = self._parts.learner.progress
        progress.stop = config.stop
        if more is not None:
            limit = min(progress.clock + more, getattr(config.stop, config.clock) or 2**63)
            progress.stop = replace(config.stop, **{config.clock: limit})
        else:
            self._tell(config.stop.describe())
        signals.deferred = True
        self._placement.actors.interrupted = lambda: bool(session.signal) or session.asked_to_stop()
        return session.learn(signals)

    def end(self, summary: dict[str, Any]) -> None:
        """Closes what it writes to, and says how it went. Every rank must call this together."""
        config, request, parts = self._opened.config, self._opened.request, self._parts
        self._sinks.close()
        parts.learner.feed.close()
        if request and request.mirror:
            request.mirror.close()
        self._tell(_ending(summary, self._opened.origin.folder, config))
        if estimate := parts.scorer.final_estimate:
            self._tell(f"For the final weights, {estimate.describe()}")
        if config.constraints and (best := parts.scorer.best):
            self._tell(_on_limits(summary["over_limit"], best.over_limit))
        # A launcher ends every rank when the first exits, so all wait for this.
        own = self._session.unwritten() + parts.episodes.unwritten()
        self._unwritten = self._opened.group.gather(own)

    def check(self, summary: dict[str, Any]) -> None:
        """Raises whatever makes a run that is saved no success."""
        if missing := sorted({name for names in self._unwritten for name in names}):
            raise RunError(
                f"The run is saved, but could not write {', '.join(missing)}. Make room."
            )
        if _only_crashes(summary, self._opened.config):
            raise RunError(
                f"The run is saved, but each of its {summary['episodes']:,} episodes crashed. Fix "
                "the cause above, and resume."
            )
        if summary["stopped_by"] in ("SIGINT", "SIGTERM"):
            raise exception_for(signal.Signals[summary["stopped_by"]])


def _ending(summary: dict[str, Any], path: Path, config: Config) -> str:
    text, run = f"Stopped by {summary['stopped_by']}, and saved.", shlex.quote(str(path))
    if not config.env.id:
        return text
    if not is_in_memory(config.env.id):
        text += f" Score it on 100 episodes with: r2d2 eval {run}"
    score, failed = summary["eval_return"], summary["failed_episodes"]
    if score is None:
        return text
    crashes = f", with {failed:,} episodes that crashed" if failed else ""
    return f"{text}\nThe final weights score {score:.4g}{crashes}."


def _only_crashes(summary: dict[str, Any], config: Config) -> bool:
    """In a task whose episodes never end, a crash is the only end. Its evaluation has others."""
    crashed = summary["train_failed_episodes"]
    if not summary["stopped_by"].startswith("stop.") or not 0 < crashed == summary["episodes"]:
        return False
    if summary["eval_return"] is None:
        return crashed >= config.env.max_failures
    return summary["failed_episodes"] >= config.eval.episodes


def _on_limits(final: float | None, best: float) -> str:
    if final == 0:
        return "They keep their limits."
    if not best:
        return "The policy in best/ keeps the limits. Use that one, with --best."
    return (
        f"No policy has kept the limits: the nearest, in best/, is {best:.0%} over. Train for "
        "longer, and check that the limits can be kept."
    )


def _restore(request: Request | None, state: "Policies") -> None:
    from r2d2.learner.transfer import transfer

    assert request
    config, resumed, initial = request.config, request.resumed, request.initial
    for name, own in state.items():
        if resumed:
            check_spaces(resumed, config, own.agent.env)
        elif initial:
            say(transfer(own, *policy_in(initial, name), config.init.parts).describe())
        if own.frozen:
            say(f"Frozen: {', '.join(own.frozen)}.")
    if resumed:
        state.restore(resumed.arrays)
