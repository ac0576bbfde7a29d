"""Decides where a rank's learner and actors run, and starts them there."""

import contextlib
import dataclasses
from functools import partial
from typing import Any, NamedTuple

from r2d2.actor.actor import Assignment
from r2d2.actor.evaluation import Evaluator
from r2d2.actor.local import LocalActors
from r2d2.cluster.private_ray import PrivateRay
from r2d2.config.settings import Config
from r2d2.envs.choose import make_batch
from r2d2.run.plan import Plan, actors_for, is_serial, make_plan
from r2d2.system.device import choose_device, cores_per_rank, shared_gpus
from r2d2.system.errors import InputError
from r2d2.system.group import Group
from r2d2.system.messages import say


class Placement(NamedTuple):
    plan: Plan
    actors: Any  # LocalActors or RayActors.


def place(
    config: Config, group: Group, seed: int, stack: contextlib.ExitStack, start: int = 0
) -> Placement:
    serial = is_serial(config)
    own_ray = not serial and not config.ray.address
    # Ray starts while TensorFlow loads, unless the user's code is to be checked first.
    checked = own_ray and config.has_own_learning_code
    private = _start_ray(config, group, stack) if own_ray and not checked else None
    device = choose_device(config.learner.device, config.learner.threads, group, serial)
    if sharing := shared_gpus(device, group):
        if group.nccl:
            raise InputError(sharing)
        group.from_first(lambda: say(sharing))
    plan = make_plan(config, group, device)
    if checked:
        group.from_first(lambda: _check_own_code(config))
        private = _start_ray(config, group, stack)
    assignment = partial(
        Assignment,
        config.env,
        seed=seed,
        log_episodes=config.log.episodes,
        start=start,
        lockstep=config.actors.lockstep,
        device=plan.inference_device,
        gpu=plan.actors_gpu,
    )
    assignments = [assignment(indices) for indices in plan.actors]
    evaluator = None
    if config.eval.every and group.rank == 0:
        indices = range(plan.total_envs, plan.total_envs + config.actors.envs)
        evaluator = partial(Evaluator, config.env, config.eval, indices)
    if serial:
        local = LocalActors(assignments[0], evaluator)
        stack.callback(local.close)
        return Placement(plan, local)

    from r2d2.cluster.ray_actors import RayActors
    from r2d2.cluster.ray_connection import connection

    own = private.address() if private else None
    stack.enter_context(connection(own or str(config.ray.address), own is None, group))
    remote = RayActors(config.actors, own is None, assignments, evaluator, group)
    stack.callback(remote.close)
    return Placement(plan, remote)


def _start_ray(config: Config, group: Group, stack: contextlib.ExitStack) -> PrivateRay:
    cores = cores_per_rank(group)
    actors = min(group.share(config.actors.count or 0) or actors_for(cores, False), cores)
    private = PrivateRay(
        actors + 1 + bool(config.eval.every and group.rank == 0), 0, group.local_size
    )
    stack.callback(private.close)
    return private


def _check_own_code(config: Config) -> None:
    """Builds the agent and traces its acting. The spaces come from a process that then ends."""
    from r2d2.learner.state import LearnerState
    from r2d2.learner.trace import trace_policy

    apart = dataclasses.replace(config.env, processes=True)
    with contextlib.closing(make_batch(apart, [0], 0)) as envs:
        spec = envs.spec
    trace_policy(LearnerState(config, spec, "CPU:0").acting_agent(), config.env)
