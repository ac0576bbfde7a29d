"""From each policy's variables to its acting graph, its staging area and its train step."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from r2d2.config.settings import Config
from r2d2.data.segment import SegmentSpec
from r2d2.learner import scoring
from r2d2.learner.objective import Objective
from r2d2.learner.split_step import SplitStep
from r2d2.learner.state import LearnerState
from r2d2.learner.step import Execution, TrainStep
from r2d2.learner.team import State, TeamStep, joint_priorities
from r2d2.learner.trace import acting_graph
from r2d2.pipeline.stage import Stager
from r2d2.pipeline.team_stage import TeamStager
from r2d2.policy.team import Graph, Team
from r2d2.run.plan import Plan
from r2d2.system.errors import InputError
from r2d2.system.group import Group


class Built(NamedTuple):
    stager: Stager | TeamStager
    step: TrainStep | TeamStep
    first_priorities: Callable[[], Any]  # Traces what `Stores` has by this name.
    steps: dict[str, Any]  # Each policy's.


def trace(config: Config, state: State, say: Callable[[str], None]) -> Graph:
    graphs = {
        name: acting_graph(own.acting_agent(), config.env, config.actors.runtime, say)
        for name, own in state.members.items()
    }
    return Team(graphs) if len(graphs) > 1 else next(iter(graphs.values()))


def segment_spec(config: Config, graph: Graph) -> SegmentSpec:
    return SegmentSpec.of(graph, config.sequence, config.env.reward_smoothing)


def build(
    config: Config, plan: Plan, group: Group, state: State, graph: Graph, say: Callable[[str], None]
) -> Built:
    stagers, steps, states = {}, {}, state.members
    for name, own in graph.members.items():
        stager = Stager(segment_spec(config, own), plan.batch_size, plan.device, plan.on_gpu)
        stagers[name] = stager
        steps[name] = _train_step(config, plan, group, states[name], stager, say)

    def priorities() -> list[Any]:
        return [scoring.first_priorities(states[name], own.spec) for name, own in stagers.items()]

    if not isinstance(graph, Team):
        return Built(stager, steps[name], lambda: priorities()[0], steps)
    joint = TeamStager(segment_spec(config, graph), stagers, graph.aliases)
    return Built(joint, TeamStep(steps), lambda: joint_priorities(joint, priorities()), steps)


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
    kind = SplitStep if plan.asynchronous else TrainStep
    return kind(state, objective, stager, group, settings, execution, config.seed)
