"""Gymnasium-Robotics' convention for goals, and what the simulator says of other goals."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from r2d2.data import codec
from r2d2.data.spec import Arrays, EnvSpec, Leaf
from r2d2.envs.simulator import Simulator

ACHIEVED, DESIRED = "achieved_goal", "desired_goal"


class Judged(NamedTuple):
    rewards: list[float]  # Of each step.
    at_goal: list[bool]  # It pays what standing on the goal does.
    terminal: list[bool] | None  # If the simulator has `compute_terminated`.


def leaves_of(spec: EnvSpec, key: str) -> list[Leaf]:
    return [leaf for leaf in spec.observations if leaf.path[:1] == (key,)]


def has_goals(env: Any, spec: EnvSpec) -> bool:
    achieved, desired = (
        [(x.path[1:], x.shape, x.kind, x.sequence) for x in leaves_of(spec, key)]
        for key in (ACHIEVED, DESIRED)
    )
    plain = all(kind != "text" and sequence is None for *_, kind, sequence in achieved)
    return (
        bool(achieved) and achieved == desired and plain and env.has_wrapper_attr("compute_reward")
    )


def goals_in(rows: Arrays, spec: EnvSpec, key: str) -> list[Any]:
    """Each row's, as the simulator gave it."""
    leaves = leaves_of(spec, key)
    return [
        codec.nest([(x.path[1:], rows[x.name("observation")][row]) for x in leaves])
        for row in range(len(rows["reward"]))
    ]


def judge(
    achieved: Sequence[Any], infos: Sequence[Any], wishes: Sequence[Any], simulator: Simulator
) -> list[Judged]:
    """Runs where the simulator is. Each wish has a goal for each of an episode's first steps.

    Goals go in one at a time, as `step` gives them, so the methods need not take batches.
    """
    env, found = simulator.built(), []
    pay = env.get_wrapper_attr("compute_reward")
    ends = env.has_wrapper_attr("compute_terminated") and env.get_wrapper_attr("compute_terminated")
    for goals in wishes:
        steps = list(zip(achieved, goals, infos, strict=False))
        rewards = [np.asarray(pay(*step)).item() for step in steps]
        full = np.asarray(pay(goals[-1], *steps[-1][1:])).item()
        terminal = [bool(ends(*step)) for step in steps] if ends else None
        found.append(Judged(rewards, [reward >= full for reward in rewards], terminal))
    return found
