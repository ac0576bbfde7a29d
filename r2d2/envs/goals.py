"""Gymnasium-Robotics' convention for goals, and what the simulator says of other goals."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from r2d2.config.environment import EnvSettings
from r2d2.data.spec import EnvSpec
from r2d2.errors import SimulatorError

ACHIEVED = "achieved_goal"
DESIRED = "desired_goal"


class Wish(NamedTuple):
    """For each of some steps: what it achieved, a goal, and its `info`."""

    achieved: Sequence[Any]
    desired: Sequence[Any]
    infos: Sequence[Any]


class Judged(NamedTuple):
    rewards: list[float]  # Of each step.
    at_goal: list[bool]  # It pays what standing on the goal does.
    terminal: list[bool] | None  # If the simulator has `compute_terminated`.


def has_goals(adapter: Any, space: gym.Space, settings: EnvSettings, spec: EnvSpec) -> bool:
    """A run of format 3 or before has them only if it is shown both, and has no tasks."""
    keys = set(space.spaces) if isinstance(space, gym.spaces.Dict) else set()
    if not settings.strict:
        keys = set() if settings.tasks else {str(x.path[0]) for x in spec.observations if x.path}
    return {ACHIEVED, DESIRED} <= keys and adapter.method("compute_reward") is not None


def cannot_relabel(cause: str) -> SimulatorError:
    return SimulatorError(f"Goals cannot be relabelled: {cause}. Or set goals.relabel=0.")


def judge(wishes: Sequence[Wish], task: int | None, simulator: Any) -> list[Judged]:
    """Runs where the simulator is."""
    adapter = simulator.built() if task is None else simulator.built().of_task(task)
    pay = adapter.method("compute_reward")
    ends = adapter.method("compute_terminated")
    if pay is None:
        raise cannot_relabel("one of the tasks has no `compute_reward`. Add it")
    found = []
    for wish in wishes:
        goal = wish.desired[-1:]
        rewards = _of_each_step(pay, wish, "compute_reward")
        (most,) = _of_each_step(pay, Wish(goal, goal, wish.infos[-1:]), "compute_reward")
        try:
            flags = _of_each_step(ends, wish, "compute_terminated") if ends else None
        except NotImplementedError:
            flags = ends = None
        terminal = None if flags is None else list(map(bool, flags))
        found.append(Judged(rewards, [reward >= most for reward in rewards], terminal))
    return found


def _of_each_step(method: Callable[..., Any], wish: Wish, name: str) -> list[float]:
    """It gets a step at a time or, if it cannot take that, a batch as in Stable-Baselines3."""
    try:
        return [float(np.asarray(method(*step)).item()) for step in zip(*wish, strict=True)]
    except Exception as error:
        if isinstance(error, NotImplementedError) and name == "compute_terminated":
            raise
        try:
            batch = np.array(wish.achieved), np.array(wish.desired), np.array(wish.infos)
            return np.asarray(method(*batch), float).reshape(len(wish.infos)).tolist()
        except Exception as second:
            raise cannot_relabel(
                f"`{name}` raised {error!r} for one step, and {second!r} for a batch. Mend it"
            ) from error
