"""A sweep, from its file to its finished trials."""

import contextlib
import json
import os
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from r2d2.config.schema import schema
from r2d2.config.supervision import StopSettings
from r2d2.devices import machine
from r2d2.errors import InputError
from r2d2.files.paths import checked_output
from r2d2.messages import say
from r2d2.processes.signals import Signals, exception_for
from r2d2.ranks.group import Group
from r2d2.run.start.request import check_environment
from r2d2.run.start.resume import is_fixed
from r2d2.storage.atomic import replace_text
from r2d2.storage.lock import Lock
from r2d2.storage.run_folder import RunFolder
from r2d2.sweep.file import Sweep, read_sweep
from r2d2.sweep.trial import Trial


def sweep(file: Path, folder: Path) -> list[list[Trial]]:
    """Runs what is left to run. Gives each choice's trials, one for each seed."""
    plan = read_sweep(file.resolve())  # Trials are worked out again in other folders.
    _check_configs(plan)
    checked_output(folder, "--run-dir", folder=True)
    make = partial(Trial, plan, environ=dict(os.environ), working_folder=Path.cwd())
    table = [
        [make(x, seed, folder.resolve() / f"trial-{n}-seed-{seed}") for seed in plan.settings.seeds]
        for n, x in enumerate(plan.choices())
    ]
    with _claimed(folder, plan):
        trials = [trial for row in table for trial in row]
        for trial in trials:
            trial.finish_adopting()
        population = plan.settings.method == "population"
        groups = [list(x) for x in zip(*table, strict=True)] if population else [trials]
        if any(trial.history()["part"] < trial.parts for trial in trials):
            # Those that an earlier release finished are scored again, as the others will be.
            left = [x for x in groups if not all(t.has_ended(t.parts) for t in x)]
            say(f"Sweeping {len(trials)} trials in {folder}")
            _run(plan, left)
    return table


def _check_configs(plan: Sweep) -> None:
    """Every config that a trial starts with, and every value that a mutation can reach."""
    settings, choices = plan.settings, plan.choices()
    reached = [choices[0] | {key: x} for key, space in plan.search.items() for x in space.values]
    configs = [plan.config(chosen, 0, check_environment) for chosen in choices + reached]
    if any(replace(config.stop, score=None) == StopSettings() for config in configs):
        raise InputError("A trial might never end. Set stop.env_steps in the sweep's config.")
    if settings.method == "population":
        config = configs[0]
        for key, space in plan.search.items():
            setting = schema(type(config.agent))[".".join(key.split(".")[:2])]
            if is_fixed(setting, config.uses_replay, space.values) or key.startswith("stop."):
                where = plan.origins[key].origin
                raise InputError(f"{where}: {key} cannot change within a run. Use method: random.")
        if config.checkpoint.mirror:
            raise InputError("A population's runs replace each other. Clear checkpoint.mirror.")
        if not getattr(config.stop, config.clock):
            raise InputError(f"A population needs stop.{config.clock}, to divide it into rounds.")
    for name, has in ("cores", machine.cores()), ("gpus", machine.gpus()):
        if getattr(settings, name) > has:
            raise InputError(
                f"{name} is {getattr(settings, name):g}, but there are {has}. Lower it."
            )


@contextlib.contextmanager
def _claimed(folder: Path, plan: Sweep) -> Iterator[None]:
    """Seeds may be added later, and shares changed. Nothing else may."""
    changeable, record = ("seeds", "cores", "gpus"), folder / "sweep.json"
    about: dict[str, Any] = {k: x for k, x in vars(plan.settings).items() if k not in changeable}
    about |= {"choices": plan.choices(), "config": {x.key: x.value for x in plan.base}}
    about["search"] = {key: vars(space) for key, space in plan.search.items()}
    text = json.dumps(about, indent=2, sort_keys=True)
    lock = Lock(folder / ".sweep-lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        free = lock.acquire()
    except OSError as error:
        raise InputError(f"Cannot use {folder} for a sweep: {error.strerror}.") from None
    if not free:
        raise InputError(f"Another sweep is using {folder}. Choose another --run-dir.")
    with contextlib.ExitStack() as stack:
        stack.callback(lock.release)
        if record.exists() and record.read_text() != text:
            raise InputError(f"{folder} holds another sweep. Undo the change, or give --run-dir.")
        ours = [*folder.glob("trial-*-seed-*"), folder / "trials.csv", folder / "ranking.csv"]
        if not record.exists() and (taken := next(filter(Path.exists, ours), None)):
            raise InputError(f"A sweep would overwrite {taken}. Choose another --run-dir.")
        replace_text(record, text)
        yield


def _run(plan: Sweep, groups: list[list[Trial]]) -> None:
    from r2d2.cluster.private_ray import PrivateRay
    from r2d2.cluster.ray_connection import connection
    from r2d2.cluster.tuning import Selection, TrialResources, run_trials

    settings, named = plan.settings, {t.path.name: t for group in groups for t in group}

    def stop_on_a_signal() -> None:
        if signals.received:
            _stop_runs([RunFolder(trial.path) for trial in named.values()])
            raise exception_for(signals.received)

    def select(random: np.random.Generator, worse: str, better: str) -> None:
        named[worse].adopt(named[better], plan.mutated(named[better].chosen(), random))

    def tell(name: str, score: float) -> None:
        say(f"{name}: " + (f"{score:.4g}" if np.isfinite(score) else f"no score; see {name}.log"))

    with contextlib.ExitStack() as stack:
        signals = stack.enter_context(Signals().installed())
        ray = stack.enter_context(contextlib.closing(PrivateRay(machine.cores(), machine.gpus())))
        stack.enter_context(connection(ray.address(), False, Group()))
        signals.deferred = True
        for group in groups:
            done = min(min(trial.history()["part"] for trial in group), group[0].parts - 1)
            random = np.random.default_rng([settings.draw_seed, group[0].seed, done])
            selection = Selection(settings.replaced, partial(select, random))
            run_trials(
                {trial.path.name: trial for trial in group},
                TrialResources(settings.cores, settings.gpus),
                range(done + 1, group[0].parts + 1),
                selection if group[0].parts > 1 else None,
                stop_on_a_signal,
                tell,
            )


def _stop_runs(folders: list[RunFolder]) -> None:
    say("Waiting for the trials to save. The same command resumes the sweep.")
    while running := [folder for folder in folders if folder.in_use()]:
        for folder in running:
            folder.ask_to_stop()
        time.sleep(0.2)
