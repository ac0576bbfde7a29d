"""Runs a sweep's trials on Ray Tune, which places them and selects within a population."""

import contextlib
import io
import logging
import math
import os
import random
import tempfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from r2d2.cluster.ray_switches import import_ray
from r2d2.errors import missing_extra

os.environ |= {"TUNE_DISABLE_SIGINT_HANDLER": "1", "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1"}
import_ray()
try:
    from ray import tune
except ImportError as error:
    raise missing_extra("r2d2 sweep", "sweep") from error

Ended = Callable[[str, float], None]  # Told of each part: the trial, and its score or -inf.


class Trainable(Protocol):
    """All of its state is on disk, so Tune's own is not needed to resume."""

    def advance(self, part: int) -> float | None:
        """Trains to the end of this part of the run. Gives the score, or None on a failure."""

    def over_limit(self) -> float:
        """Of the policy that has that score."""


class TrialResources(NamedTuple):
    cores: int
    gpus: float


class Selection(NamedTuple):
    replaced: float  # The worst so many become copies of the best so many, as a share.
    replace: Callable[[str, str], None]  # Takes the names of the worse and the better trial.


class _Trainable(tune.Trainable):
    """Selection copies a whole config, so the trial's identity is its name."""

    def setup(self, config: Any, trials: Mapping[str, Trainable], parts: range) -> None:
        logging.disable(logging.INFO)  # Or Tune tells of each of its own checkpoints.
        self._trials, self._parts, self._done = trials, parts, 0

    def step(self) -> dict[str, Any]:
        part, self._done = self._parts[self._done], self._done + 1
        score = self._trials[self.trial_name].advance(part)
        score = -math.inf if score is None else score
        over = self._trials[self.trial_name].over_limit()
        standing = min(score, -1e30 * (1 + over)) if over else score  # Limits come first.
        done = part == self._parts[-1]
        return {"score": score, "standing": standing, "part": self._done, "done": done}

    def save_checkpoint(self, folder: str) -> dict[str, int]:
        return {"done": self._done}

    def load_checkpoint(self, saved: dict[str, int]) -> None:
        self._done = saved["done"]

    def reset_config(self, config: Any) -> bool:
        self._done = 0
        return True


class _Population(tune.schedulers.PopulationBasedTraining):
    """It selects when every member waits, so the runs' folders can be copied there and then."""

    def __init__(self, selection: Selection) -> None:
        super().__init__(
            time_attr="part",
            perturbation_interval=1,
            quantile_fraction=selection.replaced,
            custom_explore_fn=dict,
            synch=True,
            log_config=False,
        )
        self._replace = selection.replace

    def _exploit(self, controller: Any, worse: Any, better: Any) -> None:
        self._replace(str(worse), str(better))
        super()._exploit(controller, worse, better)


class _Watch(tune.Callback):
    def __init__(self, each_step: Callable[[], None], ended: Ended) -> None:
        self._each_step, self._ended = each_step, ended

    def on_step_begin(self, **info: Any) -> None:
        self._each_step()

    def on_trial_result(self, trial: Any, result: dict[str, Any], **info: Any) -> None:
        self._ended(str(trial), result["score"])


def run_trials(
    trials: Mapping[str, Trainable],
    share: TrialResources,
    parts: range,
    selection: Selection | None,
    each_step: Callable[[], None],
    ended: Ended,
) -> None:
    """With `selection`, the trials are one population."""
    random.seed(parts[0])  # Tune picks whom to copy with it.
    trainable = tune.with_parameters(_Trainable, trials=trials, parts=parts)
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        tune.Tuner(
            tune.with_resources(trainable, {"cpu": share.cores, "gpu": share.gpus}),
            param_space={"name": tune.grid_search(list(trials))},
            tune_config=tune.TuneConfig(
                metric="standing",
                mode="max",
                scheduler=_Population(selection) if selection else None,
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.config["name"],
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Watch(each_step, ended)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()
