"""Runs a sweep's trials on Ray Tune, which places them and selects within a population."""

import contextlib
import io
import json
import math
import os
import random
import tempfile
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Protocol

from r2d2.cluster.ray_switches import import_ray
from r2d2.config.errors import missing_extra

os.environ |= {"TUNE_DISABLE_SIGINT_HANDLER": "1", "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1"}
import_ray()
try:
    from ray import tune
except ImportError as error:
    raise missing_extra("r2d2 sweep", "sweep") from error

Chosen = dict[str, Any]


class Trial(Protocol):
    """All of its state is on disk, so Tune's own is not needed to resume."""

    def chosen(self) -> Chosen: ...

    def advance(self, chosen: Chosen, part: int) -> float | None:
        """Trains to the end of this part of the run. Gives the score, or None on a failure."""

    def snapshot(self, part: int) -> str: ...

    def adopt(self, snapshot: str) -> None: ...


class Share(NamedTuple):
    cores: int
    gpus: float


class _Trainable(tune.Trainable):
    """Selection copies a whole config, so the trial's identity is its name."""

    def setup(self, config: Chosen, trials: Mapping[str, Trial], parts: range) -> None:
        self._trials, self._parts, self._done = trials, parts, 0

    def step(self) -> dict[str, Any]:
        part = self._parts[self._done]
        score = self._trials[self.trial_name].advance(json.loads(self.config["chosen"]), part)
        self._done += 1
        score = -math.inf if score is None else score
        return {"score": score, "part": self._done, "done": part == self._parts[-1]}

    def save_checkpoint(self, folder: str) -> dict[str, Any]:
        snapshot = self._trials[self.trial_name].snapshot(self._parts[self._done - 1])
        return {"snapshot": snapshot, "done": self._done, "of": self.trial_name}

    def load_checkpoint(self, saved: dict[str, Any]) -> None:
        self._done = saved["done"]
        if saved["of"] != self.trial_name:
            self._trials[self.trial_name].adopt(saved["snapshot"])

    def reset_config(self, config: Chosen) -> bool:
        self._done = 0
        return True


class _Watch(tune.Callback):
    def __init__(self, each_step: Callable[[], None], ended: Callable[[str], None]) -> None:
        self._each_step, self._ended = each_step, ended

    def on_step_begin(self, **info: Any) -> None:
        self._each_step()

    def on_trial_result(self, trial: Any, **info: Any) -> None:
        self._ended(str(trial))


def run_trials(
    trials: Mapping[str, Trial],
    share: Share,
    parts: range,
    mutate: Callable[[Chosen], Chosen] | None,
    each_step: Callable[[], None],
    ended: Callable[[str], None],
) -> None:
    """With `mutate`, the trials are one population: the worst quarter copies the best."""
    scheduler = None
    if mutate:
        random.seed(parts[0])  # Tune picks whom to copy with it.
        scheduler = tune.schedulers.PopulationBasedTraining(
            time_attr="part",
            perturbation_interval=1,
            custom_explore_fn=lambda x: x | {"chosen": json.dumps(mutate(json.loads(x["chosen"])))},
            synch=True,
            log_config=False,
        )
    trainable = tune.with_parameters(_Trainable, trials=trials, parts=parts)
    # As text, so that Tune does not take the keys' dots or the values for its own syntax.
    first = {name: json.dumps(trial.chosen()) for name, trial in trials.items()}
    space = {
        "name": tune.grid_search(list(trials)),
        "chosen": tune.sample_from(lambda config: first[config["name"]]),
    }
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        tune.Tuner(
            tune.with_resources(trainable, {"cpu": share.cores, "gpu": share.gpus}),
            param_space=space,
            tune_config=tune.TuneConfig(
                metric="score",
                mode="max",
                scheduler=scheduler,
                reuse_actors=True,
                trial_name_creator=lambda trial: trial.config["name"],
            ),
            run_config=tune.RunConfig(
                storage_path=scratch,
                verbose=0,
                callbacks=[_Watch(each_step, ended)],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
                failure_config=tune.FailureConfig(fail_fast=True),
            ),
        ).fit()
