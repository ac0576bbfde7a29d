"""Builds the pipeline, from the actors to the train step. It needs TensorFlow to be started."""

import contextlib
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from r2d2 import seeds
from r2d2.agents.agent import Agent
from r2d2.config.settings import Config
from r2d2.config.widening import from_step
from r2d2.data.episodes import provenance
from r2d2.data.npz_files import NpzWriter
from r2d2.devices.device import use_threads
from r2d2.learner import scoring
from r2d2.learner.ahead import Ahead
from r2d2.learner.state import Policies
from r2d2.loop.hooks import Intervals
from r2d2.loop.loop import LearnerLoop
from r2d2.loop.meters import Meters
from r2d2.loop.progress import Progress
from r2d2.loop.publisher import Publisher
from r2d2.loop.updates import OwnUpdates
from r2d2.pipeline.feed import Feed, ThreadedFeed
from r2d2.pipeline.mixer import Mixer, Recipe
from r2d2.pipeline.queue import SegmentQueue
from r2d2.policy.on_device import DeviceRuntime
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import tensorflow_function
from r2d2.policy.serving import InferenceServer
from r2d2.ranks.group import Group
from r2d2.run.assembly import policies
from r2d2.run.assembly.best import stored_best
from r2d2.run.assembly.memory import check_memory
from r2d2.run.assembly.placement import Placement, learners_cores
from r2d2.run.assembly.scoring import choose_scoring, estimate_offline
from r2d2.run.assembly.simulators import check_simulator
from r2d2.run.assembly.stores import make_stores
from r2d2.run.assembly.widening import coming_shapes, make_widening
from r2d2.run.start.resume import Origin
from r2d2.samplers import curriculum
from r2d2.samplers.multipliers import Multipliers
from r2d2.samplers.opponent_pool import OpponentPool
from r2d2.samplers.samplers import AgentContext, Sampler, Samplers
from r2d2.scoring.scorer import Means, Scorer
from r2d2.scoring.standing import Standing
from r2d2.storage.episode_log import EpisodeLog
from r2d2.storage.run_folder import RunFolder


class Assembly(NamedTuple):
    learner: LearnerLoop
    graph: PolicySet
    episodes: EpisodeLog
    scorer: Scorer


def assemble(
    config: Config,
    group: Group,
    placement: Placement,
    restore: Callable[[Any], None],
    seed: int,
    origin: Origin,
    stack: contextlib.ExitStack,
    say: Callable[[str], None],
) -> Assembly:
    """`restore` runs on rank 0, and all ranks have its result before any actor has weights."""
    plan, actors, _ = placement
    probe = group.from_first(lambda: actors.probe(config.sequence.period * config.uses_replay))
    specs, stored = probe.specs, origin.progress or {}
    check_simulator(config, probe, say)
    scored_by, rivals = choose_scoring(config, specs, stored.get("rivals"), say)
    check_memory(config, plan, group, probe.spec)
    use_threads(config.learner.threads or learners_cores(config, plan, specs.values()))
    state = Policies(config.for_policies, specs, plan.device)
    for name, own in state.items():
        say(f"The policy {name}:\n" * (len(specs) > 1) + own.agent.model.read.describe())
    group.from_first(lambda: restore(state))
    if group.size > 1:
        state.restore(group.from_first(state.save))
    graph = policies.trace(config, state)
    progress = Progress(config.stop, config.log.window, config.clock, stored)
    shapes = state.schedules.shapes = coming_shapes(config, plan, group, probe.spec, progress.clock)
    build = partial(policies.build, config, plan, group, state, graph, say)
    trainer = build(shapes[0])
    if trainer.first.execution.xla and not plan.asynchronous:
        # A kept step is found by its text, whose names count all that TensorFlow has done before.
        # So it precedes the conversion, which may be kept or not, and the reader's thread.
        trainer.trace()
    graph = policies.convert(config, state, graph, say)
    spec = policies.segment_spec(config, graph)
    if plan.acts_centrally(graph.size):
        runtimes = {
            name: DeviceRuntime(own, tensorflow_function(own), plan.device)
            for name, own in graph.members.items()
        }
        actors.infer_on(stack.enter_context(contextlib.closing(InferenceServer(graph, runtimes))))
        say(f"The policy acts on {plan.device}, for all actors together (actors.device).")
    actors.start(graph, spec)

    trainers = Ahead(trainer, lambda stage: build(shapes[stage], trainer).rehearsed())
    updates: Any = OwnUpdates(trainers, group, progress, config.actors.lockstep)
    if plan.asynchronous:
        from r2d2.run.assembly.async_learners import start_learners

        updates = start_learners(config, plan, specs, graph, state, trainer, progress, origin, say)
    stack.callback(updates.close)
    stores, held_out = make_stores(config, plan, group, origin, seed, spec, graph, probe, stack)
    if config.uses_replay:
        stores.first_priorities = trainer.first_priorities()
    recipe = Recipe(config.mix, config.replay, config.demos)
    mixer = Mixer(recipe, spec, plan.batch_size, stores, seeds.derive(seed, "mix", group.rank))
    if len(origin.ranks) == group.size and (saved := origin.ranks[group.rank]):
        mixer.restore(saved)
    sizes = plan.queue_capacity, plan.queue_reserve
    queue = SegmentQueue(spec, config.queue.kind, *sizes, seeds.derive(seed, "queue", group.rank))
    folder = RunFolder(origin.root).episodes
    writer = NpzWriter(folder, spec.env, provenance(config.env), f"rank-{group.rank}")
    log = EpisodeLog(writer, str(origin.folder / folder.name))
    kind = ThreadedFeed if plan.threaded else Feed
    feed = kind(actors, queue, mixer, updates, lambda: progress.clock, log.add)
    widening = make_widening(shapes, plan, group, updates, mixer, actors, say)
    feed.before_batch = widening.before_batch

    background = (plan.threaded or plan.on_gpu) and not config.actors.lockstep
    publisher = Publisher(state, graph, plan.total_envs, background)
    members = _samplers(config, state.first.agent, publisher, say)
    if limits := config.constraints:
        multipliers = Multipliers(limits, plan.total_envs, state.schedules.steered)
        multipliers.growth = lambda: from_step(shapes, progress.clock)[0].batch_growth
        members["multipliers"] = multipliers
    samplers = Samplers(members, group, origin.samplers or {})
    publisher.draws = lambda: samplers.draws(progress.clock)
    meters = Meters(progress, feed, group)
    means = Means(
        publisher.mean_on_device,
        actors,
        partial(meters.episodes, section="evaluation"),
        None if config.env.id else partial(estimate_offline, config, graph),
    )
    standing = Standing(progress, stored, rivals, bool(scored_by.evaluation(rivals).every))
    best = stored_best(origin.root, graph) if origin.progress and group.rank == 0 else None
    scorer = Scorer(scored_by, standing, means, best)
    learner = LearnerLoop(
        state,
        trainer,
        updates,
        feed,
        actors,
        group,
        progress,
        scoring.validation(state.first, held_out, plan.batch_size),
        publisher,
        meters,
        scorer,
        samplers,
        widening,
        Intervals(
            0 if config.actors.lockstep else config.learner.publish_every,
            config.log.every_seconds,
            config.checkpoint.every_seconds,
            config.learner.max_skips,
            save_at_once=bool(config.checkpoint.mirror and not origin.progress),
        ),
    )
    state.schedules.follow(progress.clock)
    publisher.publish(actors, updates.version, wait=True)
    if plan.asynchronous:
        trainer.trace()  # It finds faults in the user's code while the learners start.
        updates.wait_for_learners()
    group.gather(None)  # No rank's actors start before their store is written.
    if isinstance(feed, ThreadedFeed):
        feed.start(plan.prefetch)
    stack.callback(feed.close)
    stack.callback(publisher.close)
    return Assembly(learner, graph, log, scorer)


def _samplers(
    config: Config, agent: Agent, publisher: Publisher, say: Callable[[str], None]
) -> dict[str, Sampler]:
    env, found = config.env, dict[str, Sampler]()
    if env.tasks or env.controls:
        found["curriculum"] = curriculum.KINDS[env.curriculum](env, config.log.window, say)
    if type(agent).episodes_ended is not Agent.episodes_ended:
        found["agent"] = AgentContext(agent)
    if agent.sampler:
        found["own"] = agent.sampler
    if config.players.opponents == "pool":
        seed = seeds.derive(config.seed, "league")
        found["league"] = OpponentPool(config.players, publisher.flat_weights, seed)
    return found
