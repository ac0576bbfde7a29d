"""From each policy's variables to its acting graph, its staging area and its train step."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import tensorflow as tf

from r2d2.config.settings import Config
from r2d2.config.widening import Shape
from r2d2.data.segment import SegmentSpec
from r2d2.errors import InputError
from r2d2.learner.objective import Objective
from r2d2.learner.stages import Execution, Stages
from r2d2.learner.state import LearnerState, Policies
from r2d2.learner.trace import for_runtime, trace_policy
from r2d2.learner.trainer import Trainer
from r2d2.networks.inputs import side
from r2d2.pipeline.stage import Stager
from r2d2.policy.graph import PolicyGraph
from r2d2.policy.policy_set import PolicySet
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import Plan

Say = Callable[[str], None]


def trace(config: Config, policies: Policies) -> PolicySet:
    return PolicySet({name: trace_policy(own, config.env) for name, own in policies.items()})


def convert(config: Config, policies: Policies, graph: PolicySet, say: Say) -> PolicySet:
    """With the form that actors.runtime runs."""
    members = {
        name: for_runtime(own, policies[name], config.actors.runtime, say)
        for name, own in graph.members.items()
    }
    return PolicySet(members)


def segment_spec(config: Config, graph: PolicySet | PolicyGraph) -> SegmentSpec:
    return SegmentSpec.of(graph, config.sequence, config.env.reward_smoothing)


def build(
    config: Config,
    plan: Plan,
    group: Group,
    policies: Policies,
    graph: PolicySet,
    say: Say,
    shape: Shape | None = None,
    like: Trainer | None = None,
) -> Trainer:
    """Each policy has its players' share of the batch and of the minibatches.

    A trainer for a later `shape` runs `like` the first, which has found out whether it compiles.
    """
    first = plan.shapes[0]
    shape = shape or first
    stages, seats = {}, [len(spec.players) or 1 for spec in graph.specs]
    for (name, state), share in zip(policies.items(), np.divide(seats, sum(seats)), strict=True):
        minibatches = max(1, round(shape.minibatches * share))
        settings = replace(config.learner, epochs=shape.epochs, minibatches=minibatches)
        spec = segment_spec(config, graph.members[name])
        size = math.ceil(group.share(shape.batch_size) * share)
        stager = Stager(spec, size, plan.device, plan.on_gpu)
        # It is the same in every stage, so that an asynchronous store need not know the stage.
        nominal = first.batch_size * share * spec.length / max(1, round(first.minibatches * share))
        objective = Objective(state, spec, float(nominal), config.uses_demos)
        if like:
            execution = like.stages[name].execution._replace(fall_back=None)
        else:
            execution = _execution(config, plan, state, say)
        how = settings, execution, config.seed, len(policies) == 1
        stages[name] = Stages(state, objective, stager, group, *how)
    return Trainer(segment_spec(config, graph), stages, graph.aliases, plan.shapes.index(shape))


def _execution(config: Config, plan: Plan, state: LearnerState, say: Say) -> Execution:
    model = state.agent.model
    size = sum(math.prod(weight.shape) for weight in model.weights.values())
    images = bool(model.read.images)
    tf.config.experimental.enable_tensor_float_32_execution(plan.uses_tf32(size, images))

    def fall_back(reason: str) -> None:
        if plan.xla:
            raise InputError(f"learner.xla is true, but XLA refuses: {reason}. Set it to null.")
        say(f"The step runs uncompiled, which is slower, as XLA refuses it: {reason}")

    risky = config.has_own_learning_code
    largest_side = max(map(side, model.read.images), default=0)
    compiles = plan.compiles(size, largest_side, config.network.pools_grids)
    return Execution(compiles, plan.on_gpu, fall_back if risky else None)
