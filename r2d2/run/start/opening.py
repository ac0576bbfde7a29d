"""Joins the ranks, and has them agree on the config and the folder of their run."""

import contextlib
import json
import shlex
from pathlib import Path
from typing import Any, NamedTuple

from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.settings import Config
from r2d2.errors import InputError
from r2d2.files.urls import is_url
from r2d2.messages import say
from r2d2.ranks.group import Group
from r2d2.run.start.branch import branch, set_aside
from r2d2.run.start.notices import changed, notices
from r2d2.run.start.ranks import agree_on, join
from r2d2.run.start.request import Request, hardware_of, read_request
from r2d2.run.start.resume import Origin, finished_by, outdates_replay
from r2d2.scoring.standing import summarized
from r2d2.storage import checkpoints
from r2d2.storage.atomic import replace_text
from r2d2.storage.run_folder import RunFolder


class Opened(NamedTuple):
    config: Config
    group: Group
    origin: Origin
    folder: RunFolder  # The origin's root is only valid while this lives.
    request: Request | None  # Rank 0 alone has it.
    finished: dict[str, Any] | None  # The summary of a run that has reached its limit already.

    def finish_mirror(self) -> None:
        if self.request and self.request.mirror:
            self.request.mirror.finish()


def open_run(
    config: ConfigSource | None,
    overrides: Overrides,
    run_dir: str | Path | None,
    resume: bool | str | Path,
    stack: contextlib.ExitStack,
) -> Opened:
    """Takes the arguments of `train`. The folder is held until `stack` closes."""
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
    held = request.folder if request else RunFolder(origin.folder)
    if not (request or finished) and (settings.uses_replay or settings.log.episodes):
        held.hold()
    return Opened(settings, group, origin._replace(root=held.root), held, request, finished)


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
