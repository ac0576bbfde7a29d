"""Fills each rank's replay from the shards of a checkpoint, whoever wrote them."""

import contextlib
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays
from r2d2.messages import say
from r2d2.ranks.group import Group
from r2d2.replay.archive import Chunk
from r2d2.replay.blocks import blocks_per_segment
from r2d2.replay.store import ReplayBuffer, unpack

Shard = dict[str, Any]  # What `Replay.save` gave, and the archive's `chunks`.


# A missing file, or one whose content is wrong. A read that fails otherwise may work next time.
_DAMAGE = (FileNotFoundError, zipfile.BadZipFile, zlib.error, ValueError, KeyError, EOFError)


class _Piece(NamedTuple):
    """The part of a file that was still in replay: its last segments, one for each weight."""

    age: float
    rank: int
    name: str
    weights: np.ndarray


def restore_replay(
    shards: Sequence[Shard | None],
    folder: Path,
    spec: SegmentSpec,
    group: Group,
    make: Callable[[int, int], ReplayBuffer],
) -> tuple[ReplayBuffer, list[Chunk]]:
    """Also gives the files that the new archive can go on from.

    `make` takes the blocks that this rank's segments need, and the first key.
    """
    for rank in [rank for rank, shard in enumerate(shards) if not shard] * (group.rank == 0):
        say(f"The replay of rank {rank} was not saved, so it fills again.")
    own = shards[group.rank] if len(shards) == group.size else None
    pieces = _pieces(own, group.rank)
    places = _places(folder, pieces)
    if not all(group.gather(bool(own) and len(places) == len(pieces))):
        return _deal_anew(shards, folder, spec, group, make), []
    assert own
    replay = make(_blocks(spec, list(places.values())), own["oldest"])
    for piece in pieces:
        _add(replay, piece, _read(folder / piece.name), None)
    replay.restore(own)
    intact = replay.next_key == own["oldest"] + len(own["weights"])
    return replay, [Chunk(*chunk) for chunk in own["chunks"]] * intact


def _deal_anew(
    shards: Sequence[Shard | None],
    folder: Path,
    spec: SegmentSpec,
    group: Group,
    make: Callable[[int, int], ReplayBuffer],
) -> ReplayBuffer:
    """Any rank that can read a file sends it to the others, so they need share no disk."""
    pieces = [piece for rank, shard in enumerate(shards) for piece in _pieces(shard, rank)]
    pieces.sort(key=lambda piece: piece.age)
    here = _places(folder, pieces)
    seen = group.gather(list(here))
    readers = {name: rank for rank, names in enumerate(seen) for name in names}
    sent = group.gather({name: x for name, x in here.items() if readers[name] == group.rank})
    if group.rank == 0:
        _report_missing([piece for piece in pieces if piece.name not in readers], spec, folder)
    pieces = [piece for piece in pieces if piece.name in readers]
    places = [sent[readers[piece.name]][piece.name] for piece in pieces]

    # A stream stays whole, as its segments share rows. The longest goes first, to the emptiest.
    loads, streams = [0] * group.size, []
    for stream, size in Counter(x for ids in places for x in ids[:, 0].tolist()).most_common():
        rank = loads.index(min(loads))
        loads[rank] += size
        streams += [stream] * (rank == group.rank)
    replay = make(_blocks(spec, [ids[np.isin(ids[:, 0], streams)] for ids in places]), 0)
    for piece in pieces:
        reader = readers[piece.name]
        arrays = group.gather(_read(folder / piece.name) if reader == group.rank else None)[reader]
        _add(replay, piece, arrays, streams)
    replay.top_priority = max([shard["top_priority"] for shard in shards if shard], default=1.0)
    return replay


def _pieces(shard: Shard | None, rank: int) -> list[_Piece]:
    if not shard:
        return []
    oldest, weights = shard["oldest"], shard["weights"]
    spans = [(name, max(first - oldest, 0), end - oldest) for name, first, end in shard["chunks"]]
    return [_Piece(a / len(weights), rank, Path(name).name, weights[a:b]) for name, a, b in spans]


def _places(folder: Path, pieces: list[_Piece]) -> dict[str, np.ndarray]:
    """The stream and offset of each segment, `[segments, 2]`, for the files that open here."""
    found = {}
    for piece in pieces:
        with contextlib.suppress(*_DAMAGE), np.load(folder / piece.name) as file:
            found[piece.name] = np.stack([file["stream"], file["offset"]], 1)[-len(piece.weights) :]
    return found


def _blocks(spec: SegmentSpec, places: list[np.ndarray]) -> int:
    """The room in which all of these segments can be added without dropping one."""
    span, before_last = blocks_per_segment(spec), np.vstack([np.zeros((0, 2), int), *places])[:-1]
    blocks = np.vstack([before_last + np.array([0, n * spec.stride]) for n in range(span)])
    return len(np.unique(blocks, axis=0)) + span


def _read(path: Path) -> Arrays | None:
    try:
        with np.load(path, allow_pickle=False) as file:
            return dict(file)
    except _DAMAGE as error:
        say(f"{path} is damaged ({error}). Replay goes on without its segments.")
        return None


def _add(
    replay: ReplayBuffer, piece: _Piece, arrays: Arrays | None, streams: list[int] | None
) -> None:
    if arrays is None:
        return
    skipped = len(arrays["stream"]) - len(piece.weights)
    rows = np.arange(skipped, len(arrays["stream"]))
    if streams is not None:
        rows = rows[np.isin(arrays["stream"][rows], streams)]
    for part, segments in unpack(replay.spec, arrays, rows):
        replay.set_weights(replay.add(segments), piece.weights[part - skipped])


def _report_missing(pieces: list[_Piece], spec: SegmentSpec, folder: Path) -> None:
    for rank in sorted({piece.rank for piece in pieces}):
        lost = [piece for piece in pieces if piece.rank == rank]
        steps = sum(len(piece.weights) for piece in lost) * spec.stride
        say(
            f"The replay shard of rank {rank} is missing {steps:,} steps: no host can read "
            f"{len(lost)} of its files, such as {folder / lost[0].name}. Training goes on without."
        )
