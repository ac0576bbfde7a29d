"""The values of `env.tasks` and `env.controls`."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

from r2d2.config.fields import choice, number, schedule
from r2d2.config.schedule import Schedule
from r2d2.errors import InputError
from r2d2.user_code.imports import anchor

MAX_TASKS = 1000
_KINDS = {"id": (str, "text"), "kwargs": (dict, "a mapping")}


def read_tasks(written: dict[Any, Any], folder: Path) -> dict[str, dict[str, Any]]:
    if len(written) > MAX_TASKS:
        raise InputError(f"has {len(written):,} tasks, and the limit is {MAX_TASKS:,}")
    tasks = {}
    for name, task in written.items():
        if not (str(name).isprintable() and isinstance(task or {}, dict)):
            raise InputError(f"write {name!r} as a name with {{id, kwargs, weight}}, not {task!r}")
        try:
            tasks[str(name)] = _task(task or {}, folder)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
    return tasks


def _task(written: dict[Any, Any], folder: Path) -> dict[str, Any]:
    task: dict[str, Any] = {}
    for key, value in written.items():
        key = choice(str(key), ["id", "kwargs", "weight", "score"])
        if value is None:
            continue
        if key not in _KINDS:
            task[key] = number(value, float)
        elif not isinstance(value, _KINDS[key][0]):
            raise InputError(f"{key} must be {_KINDS[key][1]}, not {value!r}")
        else:
            task[key] = anchor(value.strip(), folder) if key == "id" else value
    if task.get("weight", 1) < 0:
        raise InputError(f"weight must be at least 0, not {task['weight']}")
    return task


def weights_of(tasks: dict[str, dict[str, Any]]) -> list[float]:
    return [task.get("weight", 1.0) for task in tasks.values()]


def with_steps(controls: dict[str, Any], limit: int | None) -> dict[str, Any]:
    """A schedule without steps gets the run's limit."""

    def whole(found: Schedule) -> dict[str, Any]:
        if not (found.steps or limit):
            raise InputError("give the schedule its steps, or set stop.env_steps")
        return dataclasses.asdict(dataclasses.replace(found, steps=found.steps or limit))

    return {name: _each_schedule(value, whole) for name, value in controls.items()}


def controls_at(controls: dict[str, Any], step: int | None) -> dict[str, Any]:
    """None is the end of each schedule."""

    def value(found: Schedule) -> float:
        return found.end if step is None else found.at(step)

    return {name: _each_schedule(own, value) for name, own in controls.items()}


def _each_schedule(value: Any, change: Callable[[Schedule], Any]) -> Any:
    if isinstance(value, list):
        return [_each_schedule(item, change) for item in value]
    if not isinstance(value, dict):
        return value
    if {"start", "end"} <= value.keys() and not isinstance(value["start"], list | dict):
        return change(schedule(value))
    return {key: _each_schedule(item, change) for key, item in value.items()}
