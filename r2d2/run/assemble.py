"""Builds the pipeline, from the actors to the train step. It needs TensorFlow to be started."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from r2d2.config import seeds
from r2d2.config.settings import Config
from r2d2.data.episodes import Episode, preprocessing
from r2d2.data.npz_files import NpzWriter
from r2d2.data.segment import SegmentSpec
from r2d2.learner import scoring
from r2d2.learner.group import Group
from r2d2.learner.loop import Learner
from r2d2.learner.progress import Progress
from r2d2.learner.state import LearnerState
from r2d2.learner.step import TrainStep
from r2d2.learner.trace import trace_policy
from r2d2.monitor.warnings import Writes
from r2d2.pipeline.feed import Feed, ThreadedFeed
from r2d2.pipeline.mixer import Mixer, Stores
from r2d2.pipeline.queue import SegmentQueue
from r2d2.pipeline.stage import Stager
from r2d2.policy.graph import PolicyGraph
from r2d2.run.placement import Placement
from r2d2.run.resume import Origin
from r2d2.run.stores import make_demos, make_replay
from r2d2.storage.run_folder import RunFolder

# On a CPU, XLA speeds up networks that are ruled by the overhead of ops, and slows down the rest.
_XLA_BELOW_WEIGHTS = 500_000


class Assembly(NamedTuple):
    learner: Learner
    graph: PolicyGraph
    stager: Stager


def assemble(
    config: Config,
    group: Group,
    placement: Placement,
    progress: Progress,
    restore: Callable[[LearnerState], None],
    seed: int,
    origin: Origin,
    stack: contextlib.ExitStack,
    say: Callable[[str], None],
) -> Assembly:
    """`restore` runs on rank 0, and all ranks have its result before any actor has weights."""
    actors, shares = placement.actors, placement.shares
    probe = actors.probe(config.sequence.period if config.uses_replay else 0)
    state = LearnerState(config, probe.spec, placement.device)
    group.from_first(lambda: restore(state))
    if group.size > 1:
        state.restore(group.from_first(state.save))
    graph = trace_policy(state.acting_agent(), config, say)
    spec = SegmentSpec.of(probe.spec, config, graph.state_size, graph.extras)
    actors.start(graph, spec)

    stores, held_out = Stores(), None
    if config.uses_replay:
        # Weights, a target network and two optimizer slots, and the policy graph in two forms.
        saved_bytes = 16 * graph.size + 2 * len(graph.graph_def)
        stores.replay, stores.archive = make_replay(
            config, spec, group, shares.envs, probe.packed_row_bytes, seed, origin, saved_bytes
        )
        if stores.archive:
            stack.callback(stores.archive.close)
        stores.min_fill = group.share(config.replay.min_fill)
        stores.first_priorities = scoring.first_priorities(state, spec)
    if config.uses_demos:
        stores.demos, held_out, stores.demos_digest = make_demos(config, spec, group, seed, origin)
    elif config.demos.path:
        say("demos.ratio is 0, so demos.path is not used.")
    mixer = Mixer(config, spec, shares.batch_size, stores, seeds.derive(seed, "mix", group.rank))
    if len(origin.ranks) == group.size and (saved := origin.ranks[group.rank]):
        mixer.restore(saved)
    stager = Stager(spec, shares.batch_size, placement.device)
    step = TrainStep(state, stager, group, _use_xla(config, state, graph, placement.device))
    validate = scoring.validation(state, held_out, shares.batch_size)

    queue = _queue(config, spec, group, placement, seed)
    log = _episode_log(config, spec, group, origin)
    kind = ThreadedFeed if placement.threaded else Feed
    feed = kind(actors, queue, mixer, stager, lambda: progress.clock, log)
    learner = Learner(state, step, feed, actors, group, progress, validate, shares.total_envs)
    state.follow_schedules(progress.clock)
    learner.publish(wait=True)
    group.gather(None)  # No rank's actors start before their store is written.
    if isinstance(feed, ThreadedFeed):
        feed.start(config.learner.prefetch)
    stack.callback(feed.close)
    return Assembly(learner, graph, stager)


def _episode_log(
    config: Config, spec: SegmentSpec, group: Group, origin: Origin
) -> Callable[[Episode], None]:
    folder, writes = RunFolder(origin.folder).episodes, Writes()
    writer = NpzWriter(folder, spec.env, preprocessing(config.env), f"rank-{group.rank}")

    def write(episode: Episode) -> None:
        with writes.to(str(folder)):
            writer.write(episode)

    return write


def _use_xla(config: Config, state: LearnerState, graph: PolicyGraph, device: str) -> bool:
    if config.learner.xla is not None:
        return config.learner.xla
    small = graph.size < _XLA_BELOW_WEIGHTS and not state.agent.model.images
    return small and device.startswith("CPU")


def _queue(
    config: Config, spec: SegmentSpec, group: Group, placement: Placement, seed: int
) -> SegmentQueue:
    shuffle, shares = config.queue.kind == "shuffle", placement.shares
    capacity = max(1, group.share(config.queue_capacity))
    reserve = capacity // 2 if shuffle else 0
    if not placement.threaded:  # No other thread would make room.
        capacity = reserve + shares.batch_size + 2 * shares.envs
    seed = seeds.derive(seed, "queue", group.rank)
    return SegmentQueue(spec, config.queue.kind, capacity, reserve, seed)
