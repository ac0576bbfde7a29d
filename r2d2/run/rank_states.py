"""Gathers what each rank adds to a checkpoint: random state, priorities and replay's files."""

from collections import deque
from typing import Any

from r2d2.pipeline.mixer import Mixer
from r2d2.system.group import Group
from r2d2.system.messages import Writes

RankState = dict[str, Any] | None  # What `Mixer.save` gave, or None if it never has.

# Replay stays on disk for the newest checkpoint and, in case that is damaged, the one before.
_WITH_REPLAY = 2


class RankStates:
    def __init__(self, group: Group, mixer: Mixer, stored: list[RankState]) -> None:
        self._group, self._mixer, self._writes = group, mixer, Writes()
        self._states: list[RankState] = stored or [None] * group.size
        self._needed = deque([self._files()], _WITH_REPLAY)
        # After a resume, segments may have moved between ranks. Old and new states cannot mix.
        self._mixable = not stored or group.size == len(stored) == 1
        self.prune(saved=False)  # What a killed process wrote after its last checkpoint.

    def collect(self, clock: int, together: bool) -> list[RankState]:
        """A rank that cannot save, or cannot be asked, stands as it last did."""
        own: RankState = None
        with self._writes.to("replay"):
            own = self._mixer.save(clock)
        alone = [own, *[None] * (self._group.size - 1)]
        new: list[RankState] = self._group.gather(own) if together else alone
        if all(new):
            self._states, self._mixable = list(new), True
        elif self._mixable:
            self._states = [now or before for now, before in zip(new, self._states, strict=True)]
        return self._states

    def prune(self, saved: bool) -> None:
        """`saved` says that a checkpoint now holds what `collect` gave last."""
        if saved:
            self._needed.append(self._files())
        self._mixer.prune(self._files().union(*self._needed))

    def _files(self) -> set[str]:
        shards = [state["replay"] for state in self._states if state and state["replay"]]
        return {chunk[0] for shard in shards for chunk in shard["chunks"]}
