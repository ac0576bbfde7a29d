"""Several policies in the one learner. Each has its own agent, terms, optimizer and step."""

from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any

import numpy as np

from r2d2.config.settings import Config
from r2d2.data.segment import count
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.learner.schedules import Schedules
from r2d2.learner.state import LearnerState
from r2d2.learner.step import TrainStep, Update
from r2d2.pipeline.team_stage import TeamStager
from r2d2.policy.team import prefix, under


class TeamState:
    """It stands where a LearnerState does."""

    def __init__(self, config: Config, specs: dict[str, EnvSpec], device: str) -> None:
        self.schedules = Schedules()
        self.members = {
            name: LearnerState(config, spec, device, self.schedules, index)
            for index, (name, spec) in enumerate(specs.items())
        }
        first = next(iter(self.members.values()))
        self.agent, self.updates = first.agent, first.updates  # For what all have alike.

    def variables(self) -> dict[str, Any]:
        return self._named(LearnerState.variables)

    def save(self) -> Arrays:
        return self._named(LearnerState.save)

    def restore(self, arrays: Arrays) -> None:
        for name, member in self.members.items():
            member.restore(under(name, arrays))

    def _named(self, of: Callable[[LearnerState], dict[str, Any]]) -> dict[str, Any]:
        return {prefix(n) + k: x for n, own in self.members.items() for k, x in of(own).items()}


State = LearnerState | TeamState


def make_state(config: Config, specs: dict[str, EnvSpec], device: str) -> State:
    first, *others = specs.values()
    return TeamState(config, specs, device) if others else LearnerState(config, first, device)


class TeamStep:
    """It stands where a TrainStep does."""

    def __init__(self, members: dict[str, TrainStep]) -> None:
        self._members, self._first = members, next(iter(members.values()))

    @property
    def execution(self) -> Any:
        return self._first.execution

    @property
    def names(self) -> list[str]:
        return [name for member in self._members.values() for name in member.names]

    def trace(self) -> Any:
        return [member.trace() for member in self._members.values()][0]  # noqa: RUF015

    def prime(self) -> None:
        for member in self._members.values():
            member.prime()

    def launch(self) -> Future[Update]:
        updates = {name: member.launch() for name, member in self._members.items()}
        whole: Future[Update] = Future()
        whole.set_result(joined_updates({name: own.result() for name, own in updates.items()}))
        return whole


def joined_updates(updates: dict[str, Update]) -> Update:
    counts, sums = Counter[str](), Counter[str]()
    for update in updates.values():
        counts.update(update.counts)
        sums.update(update.sums)
    return Update(
        all(update.applied for update in updates.values()),
        any(update.skipped for update in updates.values()),
        dict(counts),
        dict(sums),
        np.sum([update.priorities for update in updates.values()], 0),
        {name: update.sums for name, update in updates.items()},
        [age for update in updates.values() for age in update.staleness],
    )


def joint_priorities(
    stager: TeamStager, members: Sequence[Callable[[Arrays], np.ndarray | None]]
) -> Callable[[Arrays], np.ndarray | None]:
    """From each policy's `first_priorities`. A segment of another gives it none."""

    def priorities(segments: Arrays) -> np.ndarray | None:
        total = np.zeros(count(segments), np.float32)
        for name, member in zip(stager.members, members, strict=True):
            if (own := member(stager.view(name, segments))) is None:
                return None
            total += own
        return total

    return priorities
