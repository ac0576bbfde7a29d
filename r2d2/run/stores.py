"""Builds a rank's replay and demonstration stores."""

import uuid
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from r2d2.config import seeds
from r2d2.config.errors import InputError
from r2d2.config.schedule import value_at
from r2d2.config.settings import Config
from r2d2.data.cutter import cut_episode
from r2d2.data.datasets import read_episodes
from r2d2.data.episodes import Episode
from r2d2.data.segment import SegmentSpec
from r2d2.learner.group import Group
from r2d2.monitor.display import say
from r2d2.pipeline.archive import Archive
from r2d2.replay.store import Replay, blocks_needed, bytes_needed
from r2d2.run import machine
from r2d2.run.reshard import restore_replay
from r2d2.run.resume import Origin
from r2d2.storage.run_folder import RunFolder

# A good policy reaches busier screens than the random one that measured them.
_IMAGE_MARGIN = 1.5
# A checkpoint waits for one file at most to be made, and for two to be written.
_FILE_BYTES, _LEAST_FILES = 32 * 2**20, 16


def replay_size(
    spec: SegmentSpec, steps: int, streams: int, packed_row_bytes: float
) -> tuple[int, int]:
    """Blocks, and bytes."""
    raw = sum(spec.row_fields()[name].nbytes for name in spec.env.image_names())
    blocks = blocks_needed(spec, steps, streams)
    return blocks, bytes_needed(spec, blocks, min(raw, _IMAGE_MARGIN * packed_row_bytes))


def make_replay(
    config: Config,
    spec: SegmentSpec,
    group: Group,
    streams: int,
    packed_row_bytes: float,
    seed: int,
    origin: Origin,
    checkpoint_bytes: int,
) -> tuple[Replay, Archive | None]:
    steps = group.share(config.replay.capacity)
    blocks, needed = replay_size(spec, steps, streams, packed_row_bytes)
    _check_memory(config, needed * group.local_size)
    alpha, seed = value_at(config.replay.alpha, 0), seeds.derive(seed, "replay", group.rank)

    def make(held: int = 0, first_key: int = 0) -> Replay:
        # Streams do not divide evenly, so a rank may need a little more than its share.
        capacity = blocks if origin.replay_shrinks else max(blocks, held)
        return Replay(spec, capacity, alpha, seed, first_key)

    folder, shards = RunFolder(origin.folder).replay, [x and x["replay"] for x in origin.ranks]
    if config.replay.save and any(shards):
        replay, chunks = restore_replay(shards, folder, spec, group, make)
        total = sum(group.gather(replay.steps))
        if group.rank == 0:
            fewer = ", the newest that fit the lower replay.capacity" * origin.replay_shrinks
            say(f"Replay is back with {total:,} steps{fewer}.")
    else:
        replay, chunks = make(), []
        if origin.ranks and group.rank == 0:
            say("No saved replay is read, so replay fills again.")
        _prefill(replay, config, group)
    if not config.replay.save:
        return replay, None
    size = max(1, min(blocks // _LEAST_FILES, _FILE_BYTES * blocks // needed))
    token = group.broadcast(uuid.uuid4().hex[:8])
    archive = Archive(replay, folder, token, group.rank, size, 2 * checkpoint_bytes)
    archive.adopt(chunks)
    archive.follow()
    return replay, archive


def _check_memory(config: Config, needed: int) -> None:
    free = machine.free_memory()
    if needed > free:
        fits = int(config.replay.capacity * 0.8 * free / needed)
        raise InputError(
            f"replay.capacity={config.replay.capacity:,} needs {needed / 1e9:,.1f}"
            f" GB on this host, and {free / 1e9:,.1f} GB are free. Lower it to about {fits:,}."
        )


def _prefill(replay: Replay, config: Config, group: Group) -> None:
    spec, path = replay.spec, config.replay.prefill
    for index, episode in enumerate(_episodes(config, spec, group, path) if path else []):
        if index % group.size == group.rank:
            replay.add(cut_episode(spec, episode.rows(spec.env), -1 - index))


def make_demos(
    config: Config, spec: SegmentSpec, group: Group, seed: int, origin: Origin
) -> tuple[Replay, Replay | None, int]:
    """The demonstrations to train on, those held out, and a digest. Every rank has them all."""
    assert config.demos.path
    read = partial(_episodes, config, spec, group, config.demos.path, config.demos.limit)
    # Read twice, so that only one episode at a time is in memory uncompressed.
    lengths = np.array([len(episode.rewards) for episode in read()])
    held = np.zeros(len(lengths), bool)
    if config.demos.validation and len(lengths) > 1:
        size = min(max(1, round(config.demos.validation * len(lengths))), len(lengths) - 1)
        order = np.random.default_rng(seeds.derive(config.seed, "split")).permutation(len(lengths))
        held[order[:size]] = True
    seed = seeds.derive(seed, "demos", group.rank)
    training, held_out = (
        Replay(
            spec,
            sum(blocks_needed(spec, n, 2) for n in part) + 1,
            value_at(config.replay.alpha, 0),
            seed,
        )
        for part in (lengths[~held], lengths[held])
    )
    for index, episode in enumerate(read()):
        store = held_out if held[index] else training
        store.add(cut_episode(spec, episode.rows(spec.env), index))
    digest = zlib.crc32(np.array([*lengths, *held, spec.length, spec.stride], np.int64).tobytes())
    state = origin.ranks[group.rank % len(origin.ranks)] if origin.ranks else None
    if state and state["demos"] and state["demos"]["digest"] == digest:
        training.set_weights(np.arange(len(training)), state["demos"]["weights"])
        if len(origin.ranks) == group.size:
            training.restore(state["demos"])
    elif state and state["demos"] and group.rank == 0:
        say("The demonstrations have changed, so their priorities start anew.")
    return training, held_out if held.any() else None, digest


def _episodes(
    config: Config, spec: SegmentSpec, group: Group, path: str, limit: int | None = None
) -> Iterator[Episode]:
    """Only rank 0 reads the files."""
    episodes = read_episodes(Path(path), spec.env, config.env, limit, config.demos.preprocessed)
    while (episode := group.from_first(lambda: next(episodes, None))) is not None:
        yield episode
