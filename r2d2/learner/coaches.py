"""What decides, from the episodes so far, which tasks and opponents the actors get next."""

from collections.abc import Sequence
from typing import Any, Protocol

from r2d2.envs.batch import Outcome
from r2d2.system.group import Group

_UPDATES_BETWEEN_RANKS = 8  # Exchanging outcomes takes as long as a small update.


class Coach(Protocol):
    def learn(self, outcomes: Sequence[Outcome], version: int) -> None: ...

    def orders(self, clock: int) -> dict[str, Any]:
        """Fields of `PolicyWeights`."""

    def metrics(self, clock: int) -> dict[str, float]: ...

    def save(self) -> Any:
        """Lists, mappings, numbers and arrays, which later learning does not change."""

    def restore(self, saved: Any) -> None: ...


class Coaches:
    """Every rank has its own. They learn from the outcomes of all, in one order, and so agree."""

    def __init__(self, members: dict[str, Coach], group: Group, saved: dict[str, Any]) -> None:
        self._members, self._group, self._unshared = members, group, list[Outcome]()
        for name in members.keys() & saved.keys():
            members[name].restore(saved[name])

    def observe(self, outcomes: Sequence[Outcome]) -> None:
        if self._members:
            self._unshared += [outcome._replace(info={}) for outcome in outcomes]

    def confer(self, version: int) -> None:
        """Every rank must call this together."""
        if self._members and (self._group.size == 1 or version % _UPDATES_BETWEEN_RANKS == 0):
            with self._group.bounded(patient=True):
                ranks, self._unshared = self._group.gather(self._unshared), []
            for coach in self._members.values():
                coach.learn([outcome for own in ranks for outcome in own], version)

    def orders(self, clock: int) -> dict[str, Any]:
        return {k: x for coach in self._members.values() for k, x in coach.orders(clock).items()}

    def metrics(self, clock: int) -> dict[str, float]:
        return {k: x for coach in self._members.values() for k, x in coach.metrics(clock).items()}

    def save(self) -> dict[str, Any]:
        return {name: coach.save() for name, coach in self._members.items()}
