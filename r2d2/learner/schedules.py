"""Settings that change as a run goes on, as variables that the traced step reads."""

import dataclasses
from typing import Any

import tensorflow as tf

from r2d2.config.schedule import Schedule
from r2d2.learner.device_io import assign


class Schedules:
    def __init__(self) -> None:
        self._scheduled: dict[str, tuple[Schedule, tf.Variable]] = {}

    def live(self, name: str, section: Any) -> Any:
        """A section of the config, with a variable in place of each schedule."""
        variables = {}
        for key, value in vars(section).items():
            if isinstance(value, Schedule):
                variables[key] = tf.Variable(value.start, trainable=False)
                self._scheduled[f"{name}.{key}"] = (value, variables[key])
        return dataclasses.replace(section, **variables)

    def follow(self, clock: int) -> None:
        for schedule, variable in self._scheduled.values():
            assign(variable, schedule.at(clock))

    def metrics(self, clock: int) -> dict[str, float]:
        return {f"schedule/{key}": item[0].at(clock) for key, item in self._scheduled.items()}
