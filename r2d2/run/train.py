"""One training run, from its config to its last checkpoint."""

import contextlib
import shlex
import signal
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from r2d2.config import seeds
from r2d2.config.errors import InputError
from r2d2.config.layers import Overrides, Source
from r2d2.monitor.display import say
from r2d2.run.plan import Plan, make_plan
from r2d2.run.resume import check_spaces
from r2d2.run.signals import Signals, exception_for
from r2d2.run.start import agree_on, join

if TYPE_CHECKING:
    from r2d2.learner.state import LearnerState


def train(
    config: Source | None,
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
        plan: Plan | None = None

        def first_rank_plans() -> tuple[Any, Any]:
            nonlocal plan
            plan = make_plan(config, overrides, run_dir, resume or config is None, stack, say)
            return plan.config, plan.origin()

        settings, origin = agree_on(group, first_rank_plans)

        from r2d2.learner.progress import Progress
        from r2d2.run.placement import place

        progress = Progress(settings, origin.progress)
        # A resumed run must not play the episodes of an earlier start again.
        path, seed = origin.folder, seeds.derive(settings.seed, "start", origin.start)
        tell = say if plan else lambda text: None
        tell(f"{'Resuming' if origin.progress else 'Starting'} {path}")
        placement = place(settings, group, seed, stack, origin.start)
        tell("\n".join(group.gather(placement.describe(settings, group))))

        from r2d2.run.assemble import assemble
        from r2d2.run.host import Host
        from r2d2.run.outputs import Outputs

        def restore(state: "LearnerState") -> None:
            assert plan
            if plan.resumed:
                check_spaces(plan.resumed, settings, state.agent.env)
                state.restore(plan.resumed.arrays)
            elif plan.initial and (fresh := state.load_weights(plan.initial.arrays)):
                say(f"init.from has no {', '.join(fresh)} that fits, so that starts anew.")

        parts = assemble(settings, group, placement, progress, restore, seed, origin, stack, tell)
        parts.learner.step.trace()
        with contextlib.ExitStack() as sinks:
            outputs = Outputs(plan, parts, list(callbacks), sinks) if plan else None
            signals.deferred = True
            summary = Host(parts.learner, signals, outputs, origin).learn()
        reason = summary["stopped_by"]
        quoted = shlex.quote(str(path))
        tell(f"Stopped by {reason}, and saved. Score it with: r2d2 eval {quoted}")
        group.gather(None)  # A launcher ends every rank when the first exits, so all wait for this.
    if reason in ("SIGINT", "SIGTERM"):
        raise exception_for(signal.Signals[reason])
    return summary
