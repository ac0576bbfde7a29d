"""Keeps a rank acting when its cluster has no room for all of its actors."""

import time
from collections.abc import Callable, Sequence

import numpy as np

from r2d2.actor.remote import Remote
from r2d2.messages import say

_CHECK_SECONDS = 1.0


class Roster:
    """An actor without a CPU keeps its place in the cluster's queue, and starts when one is free.

    Those that the run cannot do without borrow a CPU until then: the last one or, in lock-step,
    all.
    """

    def __init__(
        self, actors: dict[Remote, range], needs_all: bool, has_room: Callable[[], bool]
    ) -> None:
        """`actors` has the run-wide indices of each one's environments."""
        self._actors = actors
        self._needs_all = needs_all
        self._has_room = has_room
        self.working = list(actors)
        self._checked = 0.0
        self._places: dict[Remote, np.ndarray] = {}

    def places(self, actor: Remote) -> np.ndarray | None:
        """The indices whose context its environments take, if not their own."""
        return self._places.get(actor)

    def tend(self) -> list[Remote]:
        """Gives those whose process it has ended, to start one elsewhere."""
        if time.monotonic() - self._checked < _CHECK_SECONDS:
            return []
        self._checked = time.monotonic()
        waiting = [x for x in self._actors if x.worker and x.worker.waiting()]
        borrowers = [x for x in self._actors if x.borrows]
        moved = self._indispensable(waiting)
        if moved:
            say(f"No CPU is free, so {moved[0].role.name} shares one until a host joins.")
        elif borrowers and self._has_room():
            moved = borrowers[:1]
        for actor in moved:
            actor.borrow(not actor.borrows)
        working = [x for x in self._actors if x in moved or x not in waiting]
        if working != self.working:
            self.working = working
            self._spread()
        return moved

    def _indispensable(self, waiting: list[Remote]) -> list[Remote]:
        if self._needs_all:
            return waiting
        return waiting[:1] if len(waiting) == len(self._actors) else []

    def _spread(self) -> None:
        count = len(self.working)
        total = len(self._actors)
        if count == total:
            self._places = {}
            say(f"All {total} actors are back.")
            return
        say(
            f"The run goes on with {count} of {total} actors, at the same mix of exploration. The "
            "others start when the Ray cluster has free CPUs."
        )
        indices = [self._actors[actor] for actor in self.working]
        places = spread(indices, [index for own in self._actors.values() for index in own])
        self._places = dict(zip(self.working, places, strict=True))


def spread(some: Sequence[Sequence[int]], everyone: Sequence[int]) -> list[np.ndarray]:
    """For each of `some`, a member of `everyone`, so that they stand evenly among those."""
    order = np.argsort(np.argsort(np.concatenate(some)))
    places = np.sort(everyone)[(2 * order + 1) * len(everyone) // (2 * len(order))]
    return np.split(places, np.cumsum([len(own) for own in some])[:-1])
