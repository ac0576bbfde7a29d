"""Builds the pipeline, from the actors to the train step. It needs TensorFlow to be started."""

import contextlib
import math
from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from r2d2.config.settings import Config, EnvSettings
from r2d2.data.episodes import Episode, preprocessing
from r2d2.data.npz_files import NpzWriter
from r2d2.data.segment import SegmentSpec
from r2d2.learner import scoring
from r2d2.learner.evaluations import Evaluations
from r2d2.learner.loop import Intervals, Learner
from r2d2.learner.objective import Objective
from r2d2.learner.progress import Progress
from r2d2.learner.publisher import Publisher
from r2d2.learner.state import LearnerState
from r2d2.learner.step import Execution, TrainStep
from r2d2.learner.trace import acting_graph
from r2d2.pipeline.feed import Feed, ThreadedFeed
from r2d2.pipeline.mixer import Mixer, Recipe
from r2d2.pipeline.queue import SegmentQueue
from r2d2.pipeline.stage import Stager
from r2d2.policy.graph import PolicyGraph
from r2d2.run.memory import check_memory
from r2d2.run.placement import Placement
from r2d2.run.plan import Plan
from r2d2.run.resume import Origin
from r2d2.run.stores import make_stores
from r2d2.storage.run_folder import RunFolder
from r2d2.system import seeds
from r2d2.system.errors import InputError
from r2d2.system.group import Group
from r2d2.system.messages import Writes


class Assembly(NamedTuple):
    learner: Learner
    graph: PolicyGraph
    stager: Stager


def assemble(
    config: Config,
    group: Group,
    placement: Placement,
    restore: Callable[[LearnerState], None],
    seed: int,
    origin: Origin,
    stack: contextlib.ExitStack,
    say: Callable[[str], None],
) -> Assembly:
    """`restore` runs on rank 0, and all ranks have its result before any actor has weights."""
    plan, actors = placement
    probe = actors.probe(config.sequence.period if config.uses_replay else 0)
    check_memory(config, plan, group, probe.spec)
    state = LearnerState(config, probe.spec, plan.device)
    say(state.agent.model.read.describe())
    if probe.processes and not config.env.processes:
        say("A step is slow, so each environment has its own process (env.processes).")
    group.from_first(lambda: restore(state))
    if group.size > 1:
        state.restore(group.from_first(state.save))
    graph = acting_graph(state.acting_agent(), config.env, config.actors.runtime, say)
    spec = SegmentSpec.of(graph, config.sequence, config.env.reward_smoothing)
    actors.start(graph, spec)

    stores, held_out = make_stores(config, plan, group, origin, seed, spec, graph, probe, stack)
    if config.uses_replay:
        stores.first_priorities = scoring.first_priorities(state, spec)
    recipe = Recipe(config.mix, config.replay, config.demos)
    mixer = Mixer(recipe, spec, plan.batch_size, stores, seeds.derive(seed, "mix", group.rank))
    if len(origin.ranks) == group.size and (saved := origin.ranks[group.rank]):
        mixer.restore(saved)
    progress = Progress(config.stop, config.log, config.eval, config.clock, origin.progress)
    stager = Stager(spec, plan.batch_size, plan.device, one_copy=plan.on_gpu)
    sizes = plan.queue_capacity, plan.queue_reserve
    queue = SegmentQueue(spec, config.queue.kind, *sizes, seeds.derive(seed, "queue", group.rank))
    log = _episode_log(config.env, spec, group, origin)
    kind = ThreadedFeed if plan.threaded else Feed
    feed = kind(actors, queue, mixer, stager, lambda: progress.clock, log)

    background = (plan.threaded or plan.on_gpu) and not config.actors.lockstep
    publisher = Publisher(state, graph, plan.total_envs, background)
    updates = progress.counts["updates"]
    learner = Learner(
        state,
        _train_step(config, plan, group, state, stager, say),
        feed,
        actors,
        group,
        progress,
        scoring.validation(state, held_out, plan.batch_size),
        publisher,
        Evaluations(
            config.eval,
            config.stop.score,
            config.seed,
            actors,
            publisher.flat_weights,
            progress,
            config.log.window,
        ),
        Intervals(
            0 if config.actors.lockstep else config.learner.publish_every,
            config.log.every_seconds,
            config.checkpoint.every_seconds,
            config.learner.max_skips,
        ),
    )
    state.schedules.follow(progress.clock)
    publisher.publish(actors, updates, wait=True)
    group.gather(None)  # No rank's actors start before their store is written.
    if isinstance(feed, ThreadedFeed):
        feed.start(plan.prefetch)
    stack.callback(feed.close)
    stack.callback(publisher.close)
    return Assembly(learner, graph, stager)


def _train_step(
    config: Config,
    plan: Plan,
    group: Group,
    state: LearnerState,
    stager: Stager,
    say: Callable[[str], None],
) -> TrainStep:
    settings, model = config.learner, state.agent.model
    nominal = settings.batch_size * stager.spec.length / settings.minibatches
    objective = Objective(state, stager.spec, nominal, config.uses_demos)
    size = sum(math.prod(weight.shape) for weight in model.weights.values())
    images = bool(model.read.images)
    if plan.on_gpu:
        tf.config.experimental.enable_tensor_float_32_execution(plan.uses_tf32(size, images))

    def fall_back(reason: str) -> None:
        if plan.xla:
            raise InputError(f"learner.xla is true, but XLA refuses: {reason}. Set it to null.")
        say(f"The step runs uncompiled, which is slower, as XLA refuses it: {reason}")

    risky = config.has_own_learning_code
    execution = Execution(plan.compiles(size, images), plan.on_gpu, fall_back if risky else None)
    return TrainStep(state, objective, stager, group, settings, execution, config.seed)


def _episode_log(
    env: EnvSettings, spec: SegmentSpec, group: Group, origin: Origin
) -> Callable[[Episode], None]:
    folder, writes = RunFolder(origin.root).episodes, Writes()
    writer = NpzWriter(folder, spec.env, preprocessing(env), f"rank-{group.rank}")

    def write(episode: Episode) -> None:
        with writes.to(str(origin.folder / folder.name)):
            writer.write(episode)

    return write
