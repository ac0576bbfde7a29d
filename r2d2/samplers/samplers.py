"""What decides, from the episodes so far, which tasks, opponents and context come next."""

from collections.abc import Sequence
from typing import Any, Protocol

from r2d2.envs.streams import Outcome
from r2d2.ranks.group import Group

_UPDATES_BETWEEN_RANKS = 8  # Exchanging outcomes takes as long as a small update.


class Sampler(Protocol):
    def learn(self, outcomes: Sequence[Outcome], version: int) -> None: ...

    def draws(self, clock: int) -> dict[str, Any]:
        """Fields of `PolicyWeights`."""

    def metrics(self, clock: int) -> dict[str, float]: ...

    def save(self) -> Any:
        """Lists, mappings, numbers and arrays, which later learning does not change."""

    def restore(self, saved: Any) -> None: ...


class AgentContext:
    """An agent draws its own context. What it keeps for that is among its `variables`."""

    def __init__(self, agent: Any) -> None:
        self._agent = agent

    def learn(self, outcomes: Sequence[Outcome], version: int) -> None:
        if outcomes:
            self._agent.episodes_ended(outcomes)

    def draws(self, clock: int) -> dict[str, Any]:
        return {}

    metrics = draws

    def save(self) -> Any:
        return {}

    def restore(self, saved: Any) -> None:
        pass


class Samplers:
    """Every rank has its own. They learn from the outcomes of all, in one order, and so agree."""

    def __init__(self, members: dict[str, Sampler], group: Group, saved: dict[str, Any]) -> None:
        self._members, self._group, self._unshared = members, group, list[Outcome]()
        for name in members.keys() & saved.keys():
            members[name].restore(saved[name])

    def observe(self, outcomes: Sequence[Outcome]) -> None:
        if self._members:
            self._unshared += [outcome._replace(info={}) for outcome in outcomes]

    def learn(self, version: int) -> None:
        """Every rank must call this together."""
        if self._members and (self._group.size == 1 or version % _UPDATES_BETWEEN_RANKS == 0):
            with self._group.bounded(patient=True):
                ranks, self._unshared = self._group.gather(self._unshared), []
            for sampler in self._members.values():
                sampler.learn([outcome for own in ranks for outcome in own], version)

    def draws(self, clock: int) -> dict[str, Any]:
        return {k: x for sampler in self._members.values() for k, x in sampler.draws(clock).items()}

    def metrics(self, clock: int) -> dict[str, float]:
        return {
            k: x for sampler in self._members.values() for k, x in sampler.metrics(clock).items()
        }

    def save(self) -> dict[str, Any]:
        return {name: sampler.save() for name, sampler in self._members.items()}
