"""Measures each part of the pipeline with nothing beside it: its rate, and its CPU time."""

import contextlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from r2d2.actor.actor import Assignment, make_actor
from r2d2.config.layout import LearnerSettings
from r2d2.config.settings import Config
from r2d2.data.random_actions import RandomActions
from r2d2.envs.choose import make_streams
from r2d2.policy.runtime import make_runtime
from r2d2.run.assembly.assemble import Assembly
from r2d2.run.assembly.plan import Plan
from r2d2.system.group import Group

PARTS = ("environments", "inference", "learner")


class Speed(NamedTuple):
    rate: float  # Over all ranks.
    cpu_seconds: float  # For each unit of work.


def _speed(
    work: Callable[[], float], seconds: float, group: Group, before: Callable[[], Any] = int
) -> Speed:
    """`before` is not timed. Ranks make the same number of calls, as `work` may be a collective."""

    def timed(calls: int) -> tuple[float, float, float]:
        done = wall = cpu = 0.0
        for _ in range(calls):
            before()
            wall, cpu = wall - time.perf_counter(), cpu - time.process_time()
            done += work()
            wall, cpu = wall + time.perf_counter(), cpu + time.process_time()
        return done, wall, cpu

    done, wall, cpu = timed(group.broadcast(max(3, int(2 * seconds / timed(2)[1]))))
    return Speed(sum(group.gather(done / wall)), cpu / max(done, 1))


def learner(
    settings: LearnerSettings,
    parts: Assembly,
    steps_per_update: float,
    seconds: float,
    group: Group,
) -> dict[str, float]:
    """On a batch that is already on the device."""
    trainer, mixed = parts.learner.trainer, parts.learner.trainer.latest
    speed = _speed(
        lambda: bool(trainer.launch().result()), seconds, group, lambda: trainer.stage(mixed)
    )
    updates = speed.rate / group.size
    result = {
        "learner_alone": updates * steps_per_update,
        "learner_updates_per_second": updates,
        "step_seconds": 1 / updates,
        "cpu_seconds_per_step_learner": speed.cpu_seconds * group.size / (steps_per_update or 1),
    }
    if group.size > 1:
        states = parts.learner.policies.values()
        size = sum(weight.numpy().size for own in states for weight in own.optimizers.weights)
        wire = tf.float16 if settings.compression == "fp16" else tf.float32
        with tf.device(trainer.first.stager.device):  # A pass's collectives, with nothing between.
            tensors = [tf.zeros([size], wire), tf.zeros([len(trainer.first.names)])]
            reduce = tf.function(lambda: [group.sum_tensor(tf.identity(x)) for x in tensors])
            reduce()
            rate = _speed(lambda: float(reduce()[1][0] + 1), 1.0, group).rate / group.size
        passes = settings.epochs * settings.minibatches
        result["allreduce_share"] = passes * updates / rate
        result["bytes_per_update"] = passes * size * wire.size
    return result


def actor(
    config: Config, plan: Plan, parts: Assembly, seconds: float, group: Group
) -> dict[str, float]:
    """For one actor on each rank, in the learner's process."""
    spec, env, by_player = parts.learner.trainer.spec, config.env, not config.actors.envs
    graph = parts.graph.first
    newest = parts.learner.publisher.snapshot(0, 2 * plan.total_envs)
    # Indices after the run's own, whose simulators still hold their ports.
    own = plan.actors[0]
    indices = range(own.start + plan.total_envs, own.stop + plan.total_envs, own.step)
    envs = make_streams(env, indices, 0, policies=config.players.policies, by_player=by_player)
    with contextlib.closing(envs):
        envs.expect(parts.graph.specs)
        policies = {name: RandomActions(own, 0) for name, own in envs.specs.items()}
        row = envs.reset(list(indices))
        actions = [policies[envs.policy].step(row)[0] for _ in range(spec.stride)]
        varies = spec.env.mask or envs.which is not None

        def simulate() -> float:
            nonlocal row
            steps = 0
            for chosen in actions:
                row = envs.step(policies[envs.policy].step(row)[0] if varies else chosen)
                steps += int((~row["first"]).sum())
            return steps

        simulating = _speed(simulate, seconds / 2, group)
    runtime = make_runtime(graph)
    runtime.set_weights(newest.weights[: graph.size])
    inputs = {name: field.zeros(len(own)) for name, field in graph.inputs.items()}
    inferring = _speed(lambda: len(own) * bool(runtime.run(inputs)), seconds / 2, group)
    assignment = Assignment(env, indices, 0, players=config.players, by_player=by_player)
    with contextlib.closing(make_actor(assignment)) as whole:
        whole.start(parts.graph, spec)
        whole.adopt(newest)
        acting = _speed(lambda: spec.steps_taken(whole.rollout().segments), seconds / 2, group)
    return {
        "environments_alone": simulating.rate,
        "inference_alone": inferring.rate,
        "actor_alone": acting.rate,
        "cpu_seconds_per_step_environments": simulating.cpu_seconds,
        "cpu_seconds_per_step_actor": acting.cpu_seconds,
        "cpu_seconds_per_step_inference": inferring.cpu_seconds,
    }
