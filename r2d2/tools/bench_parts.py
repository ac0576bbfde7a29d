"""Measures each part of the pipeline with nothing beside it: its rate, and its CPU time."""

import contextlib
import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import psutil
import tensorflow as tf

from r2d2.actor.actor import make_actor
from r2d2.actor.assignment import Assignment, assigned_streams
from r2d2.data.random_actions import RandomActions
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.policy_set import PolicySet
from r2d2.policy.runtime import make_runtime
from r2d2.policy.slots import SLOT
from r2d2.ranks.group import Group
from r2d2.run.assembly.assemble import Assembly
from r2d2.run.assembly.placement import Placement

PARTS = ("environments", "inference", "learner")


class Speed(NamedTuple):
    rate: float  # Over all ranks.
    cpu_seconds: float  # For each unit of work.


def _speed(
    work: Callable[[], float],
    seconds: float,
    group: Group,
    before: Callable[[], Any] = int,
    helpers: Collection[psutil.Process] = (),
) -> Speed:
    """`before` is not timed, and the CPU time of `helpers` counts.

    Ranks make the same number of calls, as `work` may be a collective.
    """

    def timed(calls: int) -> tuple[float, float, float]:
        done = wall = cpu = 0.0
        for _ in range(calls):
            before()
            wall, cpu = wall - time.perf_counter(), cpu - time.process_time()
            done += work()
            wall, cpu = wall + time.perf_counter(), cpu + time.process_time()
        return done, wall, cpu

    calls = group.broadcast(max(3, int(2 * seconds / timed(2)[1])))
    used = _cpu_seconds(helpers)
    done, wall, cpu = timed(calls)
    cpu += sum(now - used[pid] for pid, now in _cpu_seconds(helpers).items())
    return Speed(sum(group.gather(done / wall)), cpu / max(done, 1))


def learner(
    parts: Assembly, steps_per_update: float, seconds: float, group: Group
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
        settings = trainer.first.settings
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


def actor(placement: Placement, parts: Assembly, seconds: float, group: Group) -> dict[str, Any]:
    """For one actor on each rank, laid out as the run's are, but in the learner's process."""
    plan, spec, own = placement.plan, parts.learner.trainer.spec, placement.assignments[0]
    # This process sees no GPU but the learner's, so that stands for an actor's own.
    on_gpu = plan.acts_centrally(parts.graph.size) or own.gpu is not None
    device = plan.device if on_gpu else own.device
    assignment, newest = replace(own, device=device), parts.learner.publisher.snapshot(0)
    found = _environments(assignment, parts.graph, spec.stride, seconds / 2, group)
    inferring = _inference(assignment, parts.graph.first, newest.weights, seconds / 2, group)
    older = _children()
    with contextlib.closing(make_actor(assignment)) as whole:
        whole.start(parts.graph, spec)
        whole.adopt(newest)
        acting = _speed(
            lambda: spec.steps_taken(whole.rollout().segments),
            seconds / 2,
            group,
            helpers=_children() - older,
        )
    return found | {
        "inference_alone": inferring.rate,
        "inference_device": device,
        "actor_alone": acting.rate,
        "cpu_seconds_per_step_actor": acting.cpu_seconds,
        "cpu_seconds_per_step_inference": inferring.cpu_seconds,
    }


def _environments(
    assignment: Assignment, graph: PolicySet, rows: int, seconds: float, group: Group
) -> dict[str, float]:
    older = _children()
    with contextlib.closing(assigned_streams(assignment)) as envs:
        envs.expect(graph.specs)
        policies = {name: RandomActions(own, 0) for name, own in envs.specs.items()}
        row = envs.reset(list(assignment.indices))
        actions = [policies[envs.policy].step(row)[0] for _ in range(rows)]
        varies = envs.spec.mask or envs.which is not None

        def simulate() -> float:
            nonlocal row
            steps = 0
            for chosen in actions:
                row = envs.step(policies[envs.policy].step(row)[0] if varies else chosen)
                steps += int((~row["first"]).sum())
            return steps

        speed = _speed(simulate, seconds, group, helpers=_children() - older)
        return {
            "environments_alone": speed.rate,
            "cpu_seconds_per_step_environments": speed.cpu_seconds,
            "simulators": envs.host.count,
            "simulators_at_once": envs.host.count if envs.host.apart else 1,
        }


def _inference(
    assignment: Assignment, graph: PolicyGraph, weights: np.ndarray, seconds: float, group: Group
) -> Speed:
    runtime, rows = make_runtime(graph, assignment.device), len(assignment.indices)
    runtime.set_weights(weights[: graph.size])
    inputs = {name: field.zeros(rows) for name, field in runtime.inputs.items()}
    outputs = runtime.run(inputs)  # A device compiles now, and gives each stream a slot.
    if SLOT in inputs:
        inputs[SLOT] = outputs[f"next_{SLOT}"]
    return _speed(lambda: rows * bool(runtime.run(inputs)), seconds, group)


def _children() -> set[psutil.Process]:
    return set(psutil.Process().children(recursive=True))


def _cpu_seconds(processes: Iterable[psutil.Process]) -> dict[int, float]:
    found = {}
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            found[process.pid] = sum(process.cpu_times()[:2])
    return found
