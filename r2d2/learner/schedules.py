"""Settings that change as a run goes on, as variables that the traced step reads."""

import dataclasses
from typing import Any

import tensorflow as tf

from r2d2.config.schedule import Schedule
from r2d2.config.widening import Shape, from_step
from r2d2.learner.device_io import assign


class Schedules:
    def __init__(self) -> None:
        self._scheduled: list[tuple[str, Schedule, tf.Variable]] = []
        self.steered: dict[str, float] = {}  # Numbers that a sampler sets, by their metric's name.
        self._dials: dict[str, tf.Variable] = {}
        self.shapes: list[Shape] = []  # Those of the run from here on.

    def dial(self, name: str) -> tf.Variable:
        """It starts at 0, and follows `steered`."""
        self.steered.setdefault(name, 0.0)
        return self._dials.setdefault(name, tf.Variable(0.0, trainable=False))

    def live(self, name: str, section: Any) -> Any:
        """A section of the config, with a variable in place of each schedule."""
        variables = {}
        for key, value in vars(section).items():
            if isinstance(value, Schedule):
                variables[key] = tf.Variable(value.start, trainable=False)
                self._scheduled.append((f"{name}.{key}", value, variables[key]))
        return dataclasses.replace(section, **variables)

    def follow(self, clock: int) -> None:
        for key, schedule, variable in self._scheduled:
            assign(variable, self._value(key, schedule, clock))
        for name, variable in self._dials.items():
            assign(variable, self.steered[name])

    def metrics(self, clock: int) -> dict[str, float]:
        return {f"schedule/{key}": self._value(key, own, clock) for key, own, _ in self._scheduled}

    def _value(self, key: str, schedule: Schedule, clock: int) -> float:
        """A rate falls to average out noise, which a larger minibatch does too.

        Slowing its clock makes it follow the root of the minibatch's size, up to its start.
        """
        if key == "optimizer.learning_rate" and not schedule.arrives and self.shapes:
            clock = round(clock / from_step(self.shapes, clock)[0].minibatch_growth)
        return schedule.at(clock)
