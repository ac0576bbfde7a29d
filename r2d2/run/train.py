"""One training run, from its config to its last checkpoint."""

import contextlib
import shlex
import signal
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from r2d2.config.layers import ConfigSource, Overrides
from r2d2.run.ranks import agree_on, join
from r2d2.run.request import Request, read_request
from r2d2.run.resume import check_spaces, stored_spec
from r2d2.system import seeds
from r2d2.system.errors import InputError
from r2d2.system.messages import say
from r2d2.system.signals import Signals, exception_for

if TYPE_CHECKING:
    from r2d2.learner.state import LearnerState


def train(
    config: ConfigSource | None,
    overrides: Overrides = (),
    run_dir: str | Path | None = None,
    callbacks: Iterable[Callable[[dict[str, Any]], bool | None]] = (),
    resume: bool = False,
) -> dict[str, Any]:
    """Trains an agent, and returns what `summary.json` holds.

    `config` is a preset's name, a YAML file or a mapping. `overrides` is a list of `key=value` or
    a mapping. Each callback gets every metrics record, and stops the run by returning True. With
    `resume`, a run that is already in `run_dir` goes on, and `config` may be None.
    """
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(Signals().installed())
        group = join(stack, config or Path(run_dir or "", "config.yaml"), overrides)
        if any(other != overrides for other in group.gather(overrides)):
            raise InputError("The learners were given different overrides, but train one model.")
        request: Request | None = None

        def first_rank_reads() -> tuple[Any, Any]:
            nonlocal request
            request = read_request(config, overrides, run_dir, resume or config is None, stack, say)
            return request.config, request.origin()

        settings, origin = agree_on(group, first_rank_reads)

        from r2d2.run.placement import place

        # A resumed run must not play the episodes of an earlier start again.
        path, seed = origin.folder, seeds.derive(settings.seed, "start", origin.start)
        tell = say if request else lambda text: None
        tell(f"{'Resuming' if origin.progress else 'Starting'} {path}")
        placement = place(settings, group, seed, stack, origin.start)
        tell("\n".join(group.gather(placement.plan.describe(group))))

        from r2d2.run.assemble import assemble
        from r2d2.run.outputs import Outputs
        from r2d2.run.session import Session

        restore = partial(_restore, request)
        parts = assemble(settings, group, placement, restore, seed, origin, stack, tell)
        parts.learner.step.trace()
        with contextlib.ExitStack() as sinks:
            outputs = Outputs(request, parts, list(callbacks), sinks) if request else None
            signals.deferred = True
            summary = Session(parts.learner, signals, outputs, origin).learn()
        reason = summary["stopped_by"]
        quoted = shlex.quote(str(path))
        tell(f"Stopped by {reason}, and saved. Score it with: r2d2 eval {quoted}")
        group.gather(None)  # A launcher ends every rank when the first exits, so all wait for this.
    if reason in ("SIGINT", "SIGTERM"):
        raise exception_for(signal.Signals[reason])
    return summary


def _restore(request: Request | None, state: "LearnerState") -> None:
    from r2d2.learner.transfer import transfer

    assert request
    config, resumed, initial = request.config, request.resumed, request.initial
    if resumed:
        check_spaces(resumed, config, state.agent.env)
        state.restore(resumed.arrays)
    elif initial:
        say(transfer(state, initial.arrays, stored_spec(initial), config.init.parts).describe())
    if state.frozen:
        say(f"Frozen: {', '.join(state.frozen)}.")
