"""Takes checkpoints. Training waits for one copy of the state, and goes on while it is written.

A checkpoint has three stages, and the ranks' votes move it from one to the next: each rank's
replay reaches its disk, rank 0 writes the checkpoint, and all ranks remove what none needs.
"""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from r2d2.loop.progress import Vote
from r2d2.messages import Writes
from r2d2.pipeline.mixer import Mixer
from r2d2.ranks.group import Group

RankState = dict[str, Any] | None  # What `Mixer.save` gave, or None if it never has.
Write = Callable[[list[RankState]], bool]  # Rank 0's. It says whether it has saved.

# Replay stays on disk for the newest checkpoint and, in case that is damaged, the one before.
_WITH_REPLAY = 2


class Saver:
    def __init__(self, group: Group, mixer: Mixer, stored: list[RankState]) -> None:
        self._group, self._mixer, self.writes = group, mixer, Writes()
        self._states: list[RankState] = stored or [None] * group.size
        self._needed = deque([self._files()], _WITH_REPLAY)
        # After a resume, segments may have moved between ranks. Old and new states cannot mix.
        self._mixable = not stored or group.size == len(stored) == 1
        self._archiving: tuple[RankState, list[Future[None]], Write | None] | None = None
        self._writing: Future[bool] | None = None
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._prune(saved=False)  # What a killed process wrote after its last checkpoint.

    @property
    def busy(self) -> bool:
        """The same on all ranks."""
        return bool(self._archiving or self._writing)

    def begin(self, clock: int, write: Write | None) -> None:
        self._archiving = *self._mixer.save(clock), write

    def vote(self) -> dict[str, float]:
        if self._archiving:
            return {"archived": all(write.done() for write in self._archiving[1])}
        if self._writing and self._writing.done() and self._group.rank == 0:
            return {"written": 1 if self._writing.result() else -1}
        return {}

    def advance(self, vote: Vote) -> None:
        if vote.archived == self._group.size:
            self._start_writing(together=True)
        elif vote.written:
            self._prune(vote.written > 0)

    def finish(self, together: bool = True) -> bool:
        """Waits for the checkpoint under way, and says whether it was saved.

        After an error the other ranks may be gone, so rank 0 then saves alone.
        """
        if self._archiving:
            self._start_writing(together)
        if self._writing is None:
            return False
        saved, self._writing = self._writing.result(), None
        if together:
            saved = self._group.broadcast(saved)
            self._prune(saved)
        return saved

    def _start_writing(self, together: bool) -> None:
        """A rank that cannot save, or cannot be asked, stands as it last did."""
        assert self._archiving
        (state, writes, write), own, self._archiving = self._archiving, None, None
        with self.writes.to("replay"):
            for archived in writes:
                archived.result()
            own = state
        new = self._group.gather(own) if together else [own, *[None] * (self._group.size - 1)]
        if all(new):
            self._states, self._mixable = list(new), True
        elif self._mixable:
            self._states = [now or before for now, before in zip(new, self._states, strict=True)]
        self._writing = self._writer.submit(write or bool, self._states)

    def _prune(self, saved: bool) -> None:
        self._writing = None
        if saved:
            self._needed.append(self._files())
        self._mixer.prune(self._files().union(*self._needed))

    def _files(self) -> set[str]:
        shards = [state["replay"] for state in self._states if state and state["replay"]]
        return {chunk[0] for shard in shards for chunk in shard["chunks"]}
