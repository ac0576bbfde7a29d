"""Decides where a rank's learner and actors run, and starts them there."""

import contextlib
import dataclasses
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

from r2d2 import seeds
from r2d2.actor.assignment import Assignment
from r2d2.actor.evaluation import EvaluatorMaker
from r2d2.actor.local import LocalActors, NoActors
from r2d2.actor.pipes import Pipes
from r2d2.actor.pool import ActorPool
from r2d2.actor.sharing import SharingPool
from r2d2.cluster.private_ray import PrivateRay
from r2d2.config.settings import Config
from r2d2.data.datasets import spec_of
from r2d2.data.spec import EnvSpec
from r2d2.devices.device import choose_device, cores_per_rank, repeat_on_gpu, shared_gpus
from r2d2.envs.choose import Purpose, make_streams
from r2d2.errors import InputError
from r2d2.messages import say
from r2d2.ranks.group import Group
from r2d2.run.assembly.memory import least_weights
from r2d2.run.assembly.plan import (
    Plan,
    actors_for,
    actors_on_ray,
    is_serial,
    learners_gpus,
    make_plan,
    uses_ray,
)

_TINY_WEIGHTS = 100_000


class Placement(NamedTuple):
    plan: Plan
    actors: Any  # LocalActors or an ActorPool.
    assignments: list[Assignment]


def place(
    config: Config, group: Group, seed: int, stack: contextlib.ExitStack, start: int = 0
) -> Placement:
    serial, cores, learner = is_serial(config), cores_per_rank(group), config.learner
    if learner.asynchronous and group.size > 1:
        raise InputError(
            "With learner.mode=async, `r2d2 train` starts the learners itself. Drop the launcher "
            "and set learner.count, or set learner.mode=allreduce."
        )
    # An evaluator whose simulators are built otherwise starts with the run, so that it fails early.
    differs = config.eval.env_kwargs and config.eval.at_end and config.env.id
    evaluates = bool((config.eval.every or differs) and group.rank == 0)
    evaluates &= not config.has_one_simulator
    ahead = min(group.share(config.actors.count or 0) or actors_for(cores, False), cores + 1)
    own_ray = uses_ray(config) and not config.ray.address
    # Workers start while TensorFlow loads. Ray waits if the user's code is to be checked first.
    checked = own_ray and config.has_own_learning_code and config.env.id
    workers = (ahead + 1 + evaluates) * actors_on_ray(config)
    workers += (1 + min(learner.count or 2, cores)) * learner.asynchronous
    start_ray = partial(_start_ray, workers, learners_gpus(learner), group, stack)
    private = start_ray() if own_ray and not checked else None
    transport: Any = None
    if not serial and not actors_on_ray(config):
        transport = stack.enter_context(contextlib.closing(Pipes(ahead + evaluates)))
    wanted = "cpu" if learner.asynchronous else learner.device
    device = choose_device(wanted, learner.threads, group, serial)
    if serial and device.startswith("GPU"):
        repeat_on_gpu()
    if sharing := shared_gpus(device, group):
        if group.nccl:
            raise InputError(sharing)
        group.from_first(lambda: say(sharing))
    plan = make_plan(config, group, device)
    if checked:
        group.from_first(lambda: _check_own_code(config))
        private = start_ray()
    assignment = partial(
        Assignment,
        config.env,
        seed=seed,
        log_episodes=config.log.episodes,
        start=start,
        lockstep=config.actors.lockstep,
        stagger=config.actors.stagger,
        serial=serial,
        players=config.players,
        by_player=not config.actors.envs,
        device=plan.inference_device,
        gpu=plan.actors_gpu,
        costs=tuple(config.constraints),
        relabel=config.relabel * config.uses_replay,
        evaluation=config.eval,
    )
    assignments = [assignment(indices) for indices in plan.actors]
    evaluator = None
    if group.rank == 0 and not config.has_one_simulator:
        confirms = not config.eval.every and config.stop.score is not None
        episodes = max(config.eval.episodes, config.log.window * confirms)
        indices = range(plan.total_envs, plan.total_envs + config.evaluated_at_once)
        as_in_training = not (config.offline or config.eval.env_kwargs)
        placed = as_in_training and len(plan.actors[0]) > 1
        evaluator = EvaluatorMaker(
            settings=config.eval,
            indices=indices[:episodes],
            seed=seeds.derive(seed, "evaluator"),
            purpose=Purpose(serial=serial, placed=placed, policies=config.players.policies),
            costs=[*config.constraints],
        )
    if uses_ray(config):
        from r2d2.cluster.ray_connection import connection

        address = private.address() if private else str(config.ray.address)
        stack.enter_context(connection(address, private is None, group))
    if not config.env.id:
        nobody = NoActors(partial(spec_of, config.demos, config.env))
        return Placement(plan, nobody, [])
    if serial:
        make_evaluator = partial(evaluator, config.env) if evaluator else None
        local = LocalActors(assignments[0], make_evaluator, evaluates)
        return Placement(plan, stack.enter_context(contextlib.closing(local)), assignments)
    if transport is None:
        from r2d2.cluster.ray_transport import RayTransport, check_room

        if not private and not start:  # A resumed run goes on with what is left of its cluster.
            check_room(len(assignments) + evaluates, group)
        transport = RayTransport(private is None, group)
    if config.has_one_simulator:
        pool: ActorPool = SharingPool(transport, plan.credits, assignments[0])
    else:
        pool = ActorPool(transport, plan.credits, assignments, evaluator, evaluates)
    return Placement(plan, stack.enter_context(contextlib.closing(pool)), assignments)


def learners_cores(config: Config, plan: Plan, specs: Iterable[EnvSpec]) -> int:
    """Without replay, a tiny network's actors are as busy as its learner, and keep their cores.

    A thread of the learner that has no core holds up the others, which spin while they wait.
    """
    elsewhere = plan.serial or plan.offline or plan.on_gpu or config.ray.address
    resting = config.uses_replay or config.actors.lockstep
    if elsewhere or resting or config.network.own_code:
        return plan.cores
    for spec in specs:
        first = sum(x.size for x in spec.observations) * max(config.network.hidden[:1], default=1)
        if spec.image_names() or first + least_weights(config, spec) > _TINY_WEIGHTS:
            return plan.cores
    return max(1, plan.cores - len(plan.actors))


def _start_ray(workers: int, gpus: int, group: Group, stack: contextlib.ExitStack) -> PrivateRay:
    return stack.enter_context(contextlib.closing(PrivateRay(workers, gpus, group.local_size)))


def _check_own_code(config: Config) -> None:
    """Builds the agent and traces its acting. The spaces come from a process that then ends."""
    from r2d2.learner.state import Policies
    from r2d2.learner.trace import trace_policy

    env = dataclasses.replace(config.env, processes=True, threads=False)
    envs = make_streams(env, [0], 0, Purpose(policies=config.players.policies))
    envs.close()
    for state in Policies(config.for_policies, envs.specs, "CPU:0").values():
        trace_policy(state, config.env)
