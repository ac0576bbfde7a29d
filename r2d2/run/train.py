"""One training run, from its config to its last checkpoint."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from r2d2.config.layers import ConfigSource, Overrides
from r2d2.processes.signals import Signals
from r2d2.run.start.opening import open_run
from r2d2.run.training import Training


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
        opened = open_run(config, overrides, run_dir, resume, stack)
        if opened.finished:
            opened.finish_mirror()
            return opened.finished
        training = Training(opened, list(callbacks), stack)
        summary = training.learn(signals)
        training.end(summary)
    opened.finish_mirror()
    training.check(summary)
    return summary
