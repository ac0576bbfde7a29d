"""A run's `episodes/`. While the disk is full, episodes wait in memory."""

from collections import deque

from r2d2.data.episodes import Episode
from r2d2.data.npz_files import NpzWriter
from r2d2.messages import Writes

_MOST_WAITING_BYTES = 2**28


class EpisodeLog:
    def __init__(self, writer: NpzWriter, shown: str) -> None:
        self._writer, self._shown, self._writes = writer, shown, Writes()
        self._waiting, self._bytes, self._dropped = deque[Episode](), 0, 0

    def add(self, episode: Episode) -> None:
        self._waiting.append(episode)
        self._bytes += _size(episode)
        self._write()
        while self._bytes > _MOST_WAITING_BYTES:
            self._bytes -= _size(self._waiting.pop())
            self._dropped += 1

    def unwritten(self) -> list[str]:
        """After a last try."""
        self._write()
        lost = self._dropped + len(self._waiting)
        return [f"{lost:,} episodes of {self._shown}"] * bool(lost)

    def _write(self) -> None:
        with self._writes.to(self._shown):
            while self._waiting:
                self._writer.write(self._waiting[0])
                self._bytes -= _size(self._waiting.popleft())


def _size(episode: Episode) -> int:
    return sum(x.nbytes for x in (*episode.observations.values(), *episode.actions))
