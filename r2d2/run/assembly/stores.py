"""Builds a rank's replay and demonstration stores."""

import contextlib
import uuid
import zlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from r2d2 import seeds
from r2d2.actor.probe import Probe
from r2d2.config.environment import EnvSettings
from r2d2.config.experience import DemoSettings, ReplaySettings
from r2d2.config.schedule import value_at
from r2d2.config.settings import Config
from r2d2.data.cutter import cut_episode
from r2d2.data.datasets import counted, describe, read_episodes
from r2d2.data.episodes import Episode
from r2d2.data.segment import SegmentSpec
from r2d2.devices import machine
from r2d2.errors import InputError
from r2d2.messages import say
from r2d2.pipeline.mixer import Stores
from r2d2.policy.policy_set import PolicySet
from r2d2.ranks.group import Group
from r2d2.replay.archive import Archive
from r2d2.replay.reshard import restore_replay
from r2d2.replay.store import ReplayBuffer, blocks_needed, bytes_needed
from r2d2.run.assembly.plan import Plan
from r2d2.run.start.resume import Origin
from r2d2.storage.run_folder import RunFolder

# A good policy reaches busier screens than the random one that measured them.
_IMAGE_MARGIN = 1.5
# A checkpoint waits for one file at most to be made, and for two to be written.
_FILE_BYTES, _LEAST_FILES = 32 * 2**20, 16
_KEPT_BYTES = 256 * 2**20


def replay_size(
    spec: SegmentSpec, steps: int, streams: int, packed_row_bytes: float
) -> tuple[int, int]:
    """Blocks, and bytes."""
    raw = sum(spec.row_fields()[name].nbytes for name in spec.env.image_names())
    blocks = blocks_needed(spec, steps, streams)
    return blocks, bytes_needed(spec, blocks, min(raw, _IMAGE_MARGIN * packed_row_bytes))


def make_stores(
    config: Config,
    plan: Plan,
    group: Group,
    origin: Origin,
    seed: int,
    spec: SegmentSpec,
    graph: PolicySet,
    probe: Probe,
    stack: contextlib.ExitStack,
) -> tuple[Stores, ReplayBuffer | None]:
    """Also gives the demonstrations that are held out."""
    stores, held_out = Stores(min_fill=plan.min_fill), None
    read = partial(_episodes, config.env, config.demos, spec, group, set())
    if config.uses_replay:
        streams = plan.envs * max(1, sum(len(own.players) for own in probe.specs.values()))
        size = replay_size(spec, plan.replay_steps, streams, probe.packed_row_bytes)
        # Weights, a target network and two optimizer slots, and the policy graph in two forms.
        saved_bytes = 16 * graph.size + 2 * sum(len(x.graph_def) for x in graph.members.values())
        stores.replay, stores.archive = _replay(
            config.replay, spec, group, size, seed, origin, saved_bytes, read
        )
        if stores.archive:
            stack.callback(stores.archive.close)
    if config.uses_demos:
        alpha, split = value_at(config.replay.alpha, 0), seeds.derive(config.seed, "split")
        stores.demos, held_out, stores.demos_digest = _demos(
            config.demos, spec, group, alpha, split, seed, origin, read
        )
    elif config.demos.path and group.rank == 0:
        say("demos.ratio is 0, so demos.path is not used.")
    return stores, held_out


def _replay(
    settings: ReplaySettings,
    spec: SegmentSpec,
    group: Group,
    size: tuple[int, int],
    seed: int,
    origin: Origin,
    checkpoint_bytes: int,
    read: Callable[..., Iterator[Episode]],
) -> tuple[ReplayBuffer, Archive | None]:
    blocks, needed = size
    _check_memory(settings, needed * group.local_size)
    alpha, seed = value_at(settings.alpha, 0), seeds.derive(seed, "replay", group.rank)

    def make(held: int = 0, first_key: int = 0) -> ReplayBuffer:
        # Streams do not divide evenly, so a rank may need a little more than its share.
        capacity = blocks if origin.replay_shrinks else max(blocks, held)
        return ReplayBuffer(spec, capacity, alpha, seed, first_key)

    folder, shards = RunFolder(origin.root).replay, [x and x["replay"] for x in origin.ranks]
    if origin.sets_replay_aside and origin.progress:
        run = RunFolder(origin.root)
        names = [Path(chunk[0]).name for shard in filter(None, shards) for chunk in shard["chunks"]]
        for rank in range(group.size):  # In turn, as they may share a disk.
            if rank == group.rank:
                run.share_replay(names, run.earlier(origin.progress["updates"]))
            group.gather(None)
    if settings.save and any(shards) and not origin.sets_replay_aside:
        replay, chunks = restore_replay(shards, folder, spec, group, make)
        total = sum(group.gather(replay.steps))
        if group.rank == 0:
            fewer = ", the newest that fit the lower replay.capacity" * origin.replay_shrinks
            say(f"Replay is back with {total:,} steps{fewer}.")
    else:
        replay, chunks = make(), []
        if origin.ranks and group.rank == 0:
            say("No saved replay is read, so replay fills again.")
        for index, episode in enumerate(read([settings.prefill]) if settings.prefill else []):
            if index % group.size == group.rank:
                replay.add(cut_episode(spec, episode.rows(spec.env), -1 - index))
    if not settings.save:
        return replay, None
    per_file = max(1, min(blocks // _LEAST_FILES, _FILE_BYTES * blocks // needed))
    token = group.broadcast(uuid.uuid4().hex[:8])
    archive = Archive(replay, folder, token, group.rank, per_file, 2 * checkpoint_bytes)
    archive.adopt(chunks)
    archive.follow()
    return replay, archive


def _check_memory(settings: ReplaySettings, needed: int) -> None:
    free = machine.free_memory()
    if needed > free:
        fits = int(settings.capacity * 0.8 * free / needed)
        least = f", and replay.min_fill to {fits // 2:,}" * (settings.min_fill > fits // 2)
        raise InputError(
            f"replay.capacity={settings.capacity:,} needs {needed / 1e9:,.1f}"
            f" GB on this host, and {free / 1e9:,.1f} GB are free. Lower it to about "
            f"{fits:,}{least}."
        )


def _demos(
    settings: DemoSettings,
    spec: SegmentSpec,
    group: Group,
    alpha: float,
    split_seed: int,
    seed: int,
    origin: Origin,
    read: Callable[..., Iterator[Episode]],
) -> tuple[ReplayBuffer, ReplayBuffer | None, int]:
    """The demonstrations to train on, those held out, and a digest. Every rank has them all."""
    read = partial(read, settings.paths, settings.limit)
    tell = say if group.rank == 0 else lambda text: None
    lengths, kept = _measured(read())
    held = np.zeros(len(lengths), bool)
    if settings.validation and len(lengths) > 1:
        size = min(max(1, round(settings.validation * len(lengths))), len(lengths) - 1)
        order = np.random.default_rng(split_seed).permutation(len(lengths))
        held[order[:size]] = True
    seed = seeds.derive(seed, "demos", group.rank)
    training, held_out = (
        ReplayBuffer(spec, sum(blocks_needed(spec, n, 2) for n in part) + 1, alpha, seed)
        for part in (lengths[~held], lengths[held])
    )
    episodes = read() if kept is None else iter(kept)
    for index, episode in enumerate(counted(episodes, "Preparing demonstrations", tell)):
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


def _measured(episodes: Iterator[Episode]) -> tuple[np.ndarray, list[Episode] | None]:
    """Their lengths, and themselves unless they are too large to be in memory uncompressed."""
    lengths = []
    kept = []
    size = 0
    for episode in episodes:
        lengths.append(len(episode.rewards))
        size += sum(x.nbytes for x in [*episode.observations.values(), *episode.actions])
        if size <= _KEPT_BYTES:
            kept.append(episode)
    return np.array(lengths), kept if size <= _KEPT_BYTES else None


def _episodes(
    env: EnvSettings,
    demos: DemoSettings,
    spec: SegmentSpec,
    group: Group,
    told: set[str],
    paths: list[str],
    limit: int | None = None,
) -> Iterator[Episode]:
    """Only rank 0 reads the files."""
    for path in paths:
        tell = say if path not in told else lambda text: None
        episodes = read_episodes(Path(path), spec.env, env, replace(demos, limit=limit), tell)
        returns, steps = [], 0
        while (episode := group.from_first(partial(next, episodes, None))) is not None:
            returns.append(episode.rewards.sum())
            steps += len(episode.rewards)
            yield episode
        if group.rank == 0 and path not in told:
            told.add(path)
            say(describe(Path(path), returns, steps))
