"""One training run, from its config to its last checkpoint."""

import contextlib
import json
import shlex
import signal
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from r2d2 import seeds
from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.settings import Config
from r2d2.errors import InputError, RunError
from r2d2.files.urls import is_url
from r2d2.messages import say
from r2d2.processes.signals import Signals, exception_for
from r2d2.run.start.branch import branch, set_aside
from r2d2.run.start.notices import changed, notices
from r2d2.run.start.ranks import agree_on, join
from r2d2.run.start.request import Request, hardware_of, read_request
from r2d2.run.start.resume import check_spaces, finished_by, outdates_replay, policy_in
from r2d2.scoring.standing import summarized
from r2d2.storage import checkpoints
from r2d2.storage.atomic import replace_text
from r2d2.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from r2d2.learner.state import Policies


def train(
    config: ConfigSource | None,
    overrides: Overrides = (),
    run_dir: str | Path | None = None,
    callbacks: Iterable[Callable[[dict[str, Any]], bool | None]] = (),
    resume: bool | str | Path = False,
) -> dict[str, Any]:
    """Trains an agent, and returns what `summary.json` holds.

    `config` is a preset's name, a YAML file or a mapping. `overrides` is a list of `key=value` or
    a mapping. Each callback gets every metrics record, and stops the run by returning True. With
    `resume`, a run that is already in `run_dir` goes on, and `config` may be None. `resume` may
    also name an older checkpoint or a mirror's URL, which `run_dir` then goes on from.
    """
    overrides = overrides if isinstance(overrides, Mapping | str) else list(overrides)
    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(Signals().installed())
        stack.enter_context(contextlib.chdir("."))  # A simulator may leave it.
        group = join(stack, config or Path(run_dir or str(resume), "config.yaml"), overrides)
        given = repr(overrides)
        if any(other != given for other in group.gather(given)):
            raise InputError("The learners were given different overrides, but train one model.")
        request: Request | None = None

        def first_rank_reads() -> tuple[Any, Any]:
            nonlocal request
            url = str(resume) if is_url(resume) else None
            folder = run_dir if url else _folder_to_use(run_dir, resume)
            again = bool(resume) or config is None
            hardware = hardware_of(group)
            request = read_request(config, overrides, folder, again, stack, say, url, hardware)
            finished = _summary_if_finished(request)
            for notice in [] if finished else notices(request):
                say(notice)
            if not finished:
                _set_replay_aside(request)
            return request.config, (request.origin(), finished)

        settings, (origin, finished) = agree_on(group, first_rank_reads)
        if finished:
            if request and request.mirror:
                request.mirror.finish()
            return finished
        folder = request.folder if request else RunFolder(origin.folder)
        if not request and (settings.uses_replay or settings.log.episodes):
            folder.hold()
        origin = origin._replace(root=folder.root)

        from r2d2.run.assembly.placement import place

        # A resumed run must not play the episodes of an earlier start again.
        path, seed = origin.folder, seeds.derive(settings.seed, "start", origin.start)
        tell = say if request else lambda text: None
        tell(f"{'Resuming' if origin.progress else 'Starting'} {path}")
        placement = place(settings, group, seed, stack, origin.start)
        tell("\n".join(group.gather(placement.plan.describe(group))))

        from r2d2.run.assembly.assemble import assemble
        from r2d2.run.outputs import Outputs
        from r2d2.run.session import Session

        restore = partial(_restore, request)
        parts = assemble(settings, group, placement, restore, seed, origin, stack, tell)
        parts.learner.trainer.trace()
        with contextlib.ExitStack() as sinks:
            outputs = Outputs(request, parts, list(callbacks), sinks) if request else None
            session, signals.deferred = Session(parts, signals, outputs, origin), True
            placement.actors.interrupted = lambda: bool(session.signal) or session.asked_to_stop()
            summary = session.learn()
        parts.learner.feed.close()
        reason = summary["stopped_by"]
        if request and request.mirror:
            request.mirror.close()
        tell(_ending(summary, path, settings))
        if estimate := parts.scorer.final_estimate:
            tell(f"For the final weights, {estimate.describe()}")
        if settings.constraints and (best := parts.scorer.best):
            tell(_on_limits(summary["over_limit"], best.over_limit))
        # A launcher ends every rank when the first exits, so all wait for this.
        unwritten = group.gather(session.unwritten() + parts.episodes.unwritten())
    if request and request.mirror:
        request.mirror.finish()
    if missing := sorted({name for names in unwritten for name in names}):
        raise RunError(f"The run is saved, but could not write {', '.join(missing)}. Make room.")
    if _only_crashes(summary, settings):
        raise RunError(
            f"The run is saved, but each of its {summary['episodes']:,} episodes crashed. Fix the "
            "cause above, and resume."
        )
    if reason in ("SIGINT", "SIGTERM"):
        raise exception_for(signal.Signals[reason])
    return summary


def _ending(summary: dict[str, Any], path: Path, config: Config) -> str:
    text, run = f"Stopped by {summary['stopped_by']}, and saved.", shlex.quote(str(path))
    if not config.env.id:
        return text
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


def _folder_to_use(run_dir: str | Path | None, resume: bool | str | Path) -> str | Path | None:
    source, target = (run_dir, None) if isinstance(resume, bool) else (resume, run_dir)
    if not (source and checkpoints.is_checkpoint(Path(source))):
        if target:
            raise InputError(
                "A run resumes in its own folder. Drop --run-dir, or name a checkpoint."
            )
        return source
    folder = branch(Path(source), target)
    say(f"{folder} goes on from a copy of {source}, whose own run stays as it is.")
    return folder


def _set_replay_aside(request: Request) -> None:
    if request.resumed and (causes := outdates_replay(request.resumed, request.config)):
        kept = shlex.quote(str(set_aside(request.resumed, request.folder)))
        say(
            f"Replay is set aside, because of the change to {' and '.join(causes)}. To train on it "
            f"all the same, make that change with replay.carry_over=true in: r2d2 train --resume "
            f"{kept} --run-dir NEW"
        )


def _summary_if_finished(request: Request) -> dict[str, Any] | None:
    """A run that has reached its limit is left as it is."""
    reason = request.resumed and finished_by(request.resumed, request.config)
    if not (reason and request.resumed and request.resumed.progress["updates"]):
        return None
    folder, unused = request.folder, changed(request)
    say(f"{folder.path} has reached {reason} already. Raise that to go on.")
    if unused:
        say(f"So these settings are not used: {unused}.")
    summary = summarized(request.resumed.progress)
    summary |= {"stopped_by": reason, "run_dir": str(folder.path)}
    # It may have been killed after its last checkpoint, or got a signal as it reached the limit.
    stored = json.loads(folder.summary.read_text()) if folder.summary.exists() else {}
    if not stored.get("stopped_by", "").startswith("stop."):
        replace_text(folder.summary, json.dumps(summary, indent=2) + "\n")
    return summary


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
