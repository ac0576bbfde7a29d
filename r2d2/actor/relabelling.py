"""Makes copies of an episode whose goal is one that it reached (Andrychowicz et al. 2017)."""

import copy
import time
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from r2d2.data import codec
from r2d2.data.spec import Arrays, Leaf
from r2d2.envs.contract import success
from r2d2.envs.goals import ACHIEVED, DESIRED, Judged, Wish, cannot_relabel, judge
from r2d2.envs.streams import Streams
from r2d2.envs.trial import random_rows
from r2d2.errors import SimulatorError
from r2d2.messages import say

_TRIAL_EPISODES, _TRIAL_STEPS, _TRIAL_SECONDS = 10, 300, 5.0  # The most, for each task.


class Pursuit(NamedTuple):
    """What a row says of its goal, in the simulator's own values."""

    achieved: Any
    desired: Any
    info: dict[Any, Any]

    @classmethod
    def at(cls, envs: Streams, place: int) -> "Pursuit":
        observation, info = envs.given(place)
        try:
            return cls(_copied(observation[ACHIEVED]), _copied(observation[DESIRED]), _copied(info))
        except KeyError as error:
            raise cannot_relabel(f"an observation has no {error}. Give it") from None


class Relabeller:
    """A copy runs from the episode's start to the step whose achieved goal it takes.

    Without `compute_terminated`, reaching a goal ends an episode until a real one shows otherwise.
    """

    def __init__(self, envs: Streams, share: float, seed: int) -> None:
        """`share` is of relabelled steps to real ones."""
        self._envs = envs
        self.share = share
        self._random = np.random.default_rng(seed)
        self._owed = 0.0
        self._goal_ends = True

    def copies(self, rows: Arrays, pursuits: Sequence[Pursuit]) -> list[Arrays]:
        """Each row has its pursuit."""
        achieved, _, infos = zip(*pursuits[1:], strict=True)
        lengths = list[int]()
        self._owed += self.share * len(infos)
        while self._owed > 0:
            lengths.append(int(self._random.integers(len(infos))) + 1)
            self._owed -= lengths[-1]
        wishes = [Wish(achieved[:n], [achieved[n - 1]] * n, infos[:n]) for n in lengths]
        try:
            real, *judged = _judged(self._envs, rows, pursuits, wishes)
        except SimulatorError as error:
            if self._envs.settings.strict:
                raise
            say(f"{error} This run goes on without relabelling.")
            self.share = 0
            return []
        won = np.array(real.at_goal) | [success(info) == 1 for info in infos]
        self._goal_ends &= not (won & ~rows["terminal"][1:]).any()
        failed = rows["terminal"][1:] & ~(won & self._goal_ends)  # Whatever the goal was.
        return [self._copy(rows, achieved[len(x.rewards) - 1], x, failed) for x in judged]

    def _copy(self, rows: Arrays, goal: Any, judged: Judged, failed: np.ndarray) -> Arrays:
        reached = len(judged.rewards)
        ends = np.array(judged.terminal or np.array(judged.at_goal) & self._goal_ends)
        ends |= failed[:reached] & (judged.terminal is None)
        steps = int(ends.argmax()) + 1 if ends.any() else reached
        own = {name: values[: steps + 1].copy() for name, values in rows.items()}
        for name, value in _as_desired(self._envs, goal).items():
            own[name][:] = value
        own["reward"][1:] = judged.rewards[:steps]
        own["first"][0] = True  # It may be of a stretch of a long episode.
        own["last"][-1] = True
        own["terminal"][-1] = ends.any()
        return own | {"context.hindsight": np.ones(steps + 1, np.float32)}


def check_goals(envs: Streams, seeds: Sequence[int]) -> None:
    """Refuses a simulator whose goals cannot be relabelled, after some random play of each task."""
    if envs.settings.action_repeat > 1:
        raise cannot_relabel("`compute_reward` pays for one step. Set env.action_repeat=1")
    if not _desired_leaves(envs):
        raise cannot_relabel(f"the policy is not shown {DESIRED}. Add it to env.observation_keys")
    for _ in envs.each_task():
        wishes_matter = False
        for rows, pursuits in _random_episodes(envs, seeds):
            achieved, desired, infos = zip(*pursuits[1:], strict=True)
            _as_desired(envs, achieved[0])
            others = [achieved, [achieved[0]] * len(infos), [achieved[-1]] * len(infos), desired]
            wishes = [Wish(achieved, goals, infos) for goals in others]
            real, *judged = _judged(envs, rows, pursuits, wishes)
            _check_ends(real, judged)
            wishes_matter |= len({tuple(own.rewards) for own in judged}) > 1
        if not wishes_matter:
            raise cannot_relabel(
                "`compute_reward` pays the same whatever goal it is given. Have it read its "
                "argument `desired_goal`, and not a goal in `info` or in the simulator"
            )


def _check_ends(real: Judged, others: Sequence[Judged]) -> None:
    """Where reaching the real goal ends an episode, reaching another must, too."""
    ends_there = real.terminal and real.terminal[-1] and real.at_goal[-1]
    reach_others = any(own.at_goal[:-1] != real.at_goal[:-1] for own in others)
    if ends_there and reach_others and all(own.terminal == real.terminal for own in others):
        raise cannot_relabel(
            "`compute_terminated` says the same whatever goal it is given. Have it read its "
            "argument `desired_goal`, or remove it"
        )


def _random_episodes(envs: Streams, seeds: Sequence[int]) -> Iterator[tuple[Arrays, list[Pursuit]]]:
    """Those of the first stream. The last may be unfinished."""
    rows = list[Arrays]()
    pursuits = list[Pursuit]()
    episodes = 0
    deadline = time.monotonic() + _TRIAL_SECONDS
    steps = 0
    for row in random_rows(envs, seeds):
        if envs.which is not None and envs.which[0] != 0:
            continue
        if row["first"][0]:
            rows = []
            pursuits = []
        rows.append({name: row[name][0] for name in ("reward", "context.task") if name in row})
        pursuits.append(Pursuit.at(envs, 0))
        steps += 1
        late = steps >= _TRIAL_STEPS or time.monotonic() > deadline
        if len(pursuits) > 1 and (row["last"][0] or late):
            yield {name: np.array([own[name] for own in rows]) for name in rows[0]}, pursuits
            episodes += 1
            if late or episodes == _TRIAL_EPISODES:
                return


def _judged(
    envs: Streams, rows: Arrays, pursuits: Sequence[Pursuit], wishes: Sequence[Wish]
) -> list[Judged]:
    """The real goals first, and then these. `compute_reward` must give what `step` has paid.

    A step pays for the goal that it shows, as in Gymnasium-Robotics, or else for the one before.
    """
    achieved, desired, infos = zip(*pursuits, strict=True)
    task = int(rows["context.task"][0]) if "context.task" in rows else None
    for goals in desired[1:], desired[:-1]:
        real = Wish(achieved[1:], goals, infos[1:])
        judged = envs.host.call(partial(judge, [real, *wishes], task))
        agree = np.isclose(judged[0].rewards, rows["reward"][1:], 1e-3, 1e-4)
        if agree.all():
            return judged
    step = int(agree.argmin())
    raise cannot_relabel(
        f"`compute_reward` gives {judged[0].rewards[step]:g} where `step` paid "
        f"{rows['reward'][step + 1]:g}. Make them agree, wrappers included"
    )


def _desired_leaves(envs: Streams) -> list[Leaf]:
    return [leaf for leaf in envs.spec.observations if leaf.path[:1] == (DESIRED,)]


def _as_desired(envs: Streams, goal: Any) -> Arrays:
    """The fields of a row that shows this goal."""
    root = "observation"
    observation = {DESIRED: goal}
    try:
        return {
            leaf.name(root): codec.column([codec.pick(observation, leaf, root)], leaf, root)[0]
            for leaf in _desired_leaves(envs)
        }
    except codec.BadValue as error:
        raise cannot_relabel(f"with an {ACHIEVED} in its place, {error}") from None


def _copied(value: Any) -> Any:
    """The simulator may change its arrays later. `info` may also hold what cannot be copied."""
    if isinstance(value, dict):
        return {key: _copied(own) for key, own in value.items()}
    return copy.copy(value) if isinstance(value, np.ndarray | list) else value
