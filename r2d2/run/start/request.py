"""Works out what a `train` call asks for, and refuses bad input before anything heavy starts."""

import contextlib
import dataclasses
import datetime
import importlib.metadata
import importlib.util
import platform
import shlex
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from r2d2.config import layers
from r2d2.config.hardware import Hardware
from r2d2.config.layers import ConfigSource, Overrides
from r2d2.config.load import config_from, load_config
from r2d2.config.settings import Config
from r2d2.config.variables import as_written
from r2d2.config.yaml_reader import plain, storable
from r2d2.devices import machine
from r2d2.errors import InputError, missing_extra
from r2d2.monitor.trackers import check_trackers
from r2d2.ranks.group import Group
from r2d2.run.start import inherit
from r2d2.run.start.changes import variables_of
from r2d2.run.start.mirrored import bring_back, check_same_run, start_mirror
from r2d2.run.start.resume import Origin, check_settings
from r2d2.storage import checkpoints
from r2d2.storage.mirror import Mirror
from r2d2.storage.remote import open_checkpoint
from r2d2.storage.run_folder import RunFolder
from r2d2.user_code.imports import names_code

_PACKAGES = ("r2d2", "tensorflow", "keras", "ray", "gymnasium", "numpy", "onnxruntime", "horovod")


class Request(NamedTuple):
    config: Config
    folder: RunFolder
    resumed: checkpoints.Checkpoint | None
    initial: checkpoints.Checkpoint | None  # From init.from.
    start: dict[str, Any]  # For the folder's record of how each process began.
    mirror: Mirror | None

    def origin(self) -> Origin:
        return Origin.of(self.folder.path, len(self.folder.starts()), self.resumed, self.config)


def check_environment(config: Config) -> Iterable[tuple[str, str]]:
    from r2d2.envs.registry import problems_of
    from r2d2.policy.script import Script

    yield from problems_of(config.env)
    for name in (name for name in config.log.trackers if not importlib.util.find_spec(name)):
        yield "log.trackers", str(missing_extra(f"log.trackers={name}", name))
    try:
        against = config.eval.opponent(False)
        if against and names_code(against):
            Script(against)
        elif against and against != "random":
            open_checkpoint(against, lambda text: None)
    except InputError as error:
        yield "eval.against", f"eval.against: {error}"


def hardware_of(group: Group) -> Hardware:
    """Rank 0's host stands for all."""
    return Hardware(machine.cores(group.local_size), machine.gpus_to_hand_out() > 0, group.size)


def checked_config(
    source: ConfigSource, overrides: Overrides, hardware: Hardware = Hardware()
) -> Config:
    return load_config(source, overrides, check_environment, hardware)


def read_request(
    source: ConfigSource | None,
    overrides: Overrides,
    run_dir: str | Path | None,
    resume: bool,
    stack: contextlib.ExitStack,
    say: Callable[[str], None],
    url: str | None = None,
    hardware: Hardware = Hardware(),
) -> Request:
    """With `resume`, a run in `run_dir` goes on, or else the one at `url` or in its mirror.

    If there is none, `source` starts one.
    """
    folder = RunFolder(Path(run_dir)) if run_dir else None
    if resume and folder is None:
        raise InputError("Resuming needs the run's folder. Give --run-dir.")
    problems: list[str] = []
    entries = [] if source is None else layers.from_source(source, problems)
    entries += layers.from_overrides({"checkpoint.mirror": url} if url else {}, problems)
    entries += layers.from_overrides(overrides, problems)
    mirrored = any(entry.key == "checkpoint.mirror" and entry.value for entry in entries)
    if folder and resume and (url or (source is not None and mirrored and not folder.holds_run)):
        known = url or _own_mirror(entries, problems)
        stack.callback(folder.release)
        folder.claim()
        if known:
            bring_back(known, folder, bool(url), say)
    again = bool(folder and folder.holds_run and resume)
    if source is None and not again:
        raise InputError(
            f"{run_dir} holds no run to resume. Name a run's folder, or one in its checkpoints/."
        )
    if folder and again:
        whole = source is not None
        config = inherit.continued(folder, entries, whole, problems, check_environment, say)
    else:
        config = config_from(entries, problems, check_environment, hardware=hardware)
    storable(config.to_stored())
    check_trackers(config.log.trackers)
    start = _describe_start(config, overrides, again)
    if source is not None:
        start["stated"] = sorted({entry.setting for entry in entries})
    if folder is None:
        folder = RunFolder.fresh("run" if isinstance(source, Mapping) else Path(str(source)).stem)
    stack.callback(folder.release)
    folder.claim()
    resumed, initial = _newest_checkpoint(folder, resume, say), None
    if resumed:
        check_settings(resumed, config, source is not None)
    elif config.init.from_:
        initial = open_checkpoint(config.init.from_, say)
        config = inherit.initialized(initial, entries, config, say, hardware)
    config = _with_named_columns(config)
    folder.hold()
    mirror = start_mirror(config, folder, start, say) if config.checkpoint.mirror else None
    if mirror:
        stack.callback(mirror.close)
    return Request(config, folder, resumed, initial, start, mirror)


def _with_named_columns(config: Config) -> Config:
    from r2d2.data.datasets import with_named_columns

    if not config.uses_demos:
        return config
    return dataclasses.replace(config, demos=with_named_columns(config.demos))


def _own_mirror(entries: list[layers.Entry], problems: list[str]) -> str | None:
    config = config_from(entries, problems, check_environment)
    if url := config.checkpoint.mirror:
        check_same_run(url, config, {entry.setting for entry in entries})
    return url


def _newest_checkpoint(
    folder: RunFolder, resume: bool, say: Callable[[str], None]
) -> checkpoints.Checkpoint | None:
    if not folder.holds_run:
        if file := folder.in_the_way():
            raise InputError(f"A run would overwrite {file}. Choose another --run-dir.")
        return None
    if not resume:
        raise InputError(
            f"{folder.path} already holds a run. Choose another --run-dir, or continue it: r2d2 "
            f"train --resume {shlex.quote(str(folder.path))}"
        )
    resumed = checkpoints.newest(folder.checkpoints, say)
    if not resumed:
        if folder.summary.exists() or any(start["updates"] for start in folder.starts()):
            raise InputError(
                f"{folder.checkpoints} is empty, though this run has trained. Put its checkpoints "
                "back, or start a new run in another folder."
            )
        say(f"{folder.path} was ended before its first checkpoint, so it starts again.")
    return resumed


def _describe_start(config: Config, overrides: Overrides, again: bool) -> dict[str, Any]:
    from r2d2.data.datasets import fingerprint

    versions = {"python": platform.python_version()}
    for name in _PACKAGES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    prefill = None if again and config.replay.save else config.replay.prefill
    paths = filter(None, [*config.demos.paths * config.uses_demos, prefill])
    return {
        "time": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        "overrides": plain(overrides),
        "versions": versions,
        "variables": variables_of(config),
        "datasets": {as_written(path): fingerprint(Path(path)) for path in paths},
    }
