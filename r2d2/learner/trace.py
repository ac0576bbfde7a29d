"""Traces an agent's acting into a pure function that needs none of the agent's code."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Agent
from r2d2.config.environment import EnvSettings
from r2d2.data.batch import Noise, Steps, Stream, Tensor, Tensors
from r2d2.data.codec import centre_and_radius, real_options
from r2d2.data.spec import EnvSpec, Field
from r2d2.errors import InputError
from r2d2.learner.state import LearnerState
from r2d2.networks.dependencies import sources
from r2d2.networks.distributions import FORBIDDEN
from r2d2.networks.inputs import allowed_options, flatten, shaped_reward
from r2d2.policy.convert import with_onnx
from r2d2.policy.graph import PolicyGraph


def trace_policy(state: LearnerState, settings: EnvSettings, inspect: bool = False) -> PolicyGraph:
    """The graph has only the weights that acting reads, and none of a critic's inputs.

    To `inspect`, it has the agent's estimates too, and holds the critics' present weights.
    """
    agent = state.acting_agent()
    variables = {f"weights.{name}": weight for name, weight in agent.model.weights.items()}
    weights = {name: Field(tuple(w.shape), w.dtype) for name, w in variables.items()}
    inputs, context = _input_fields(agent), list(agent.context(1))
    shapes = [((None, *f.shape), f.dtype) for f in inputs.values()] + list(weights.values())
    signature = [tf.TensorSpec(*shape, name=f"input_{i}") for i, shape in enumerate(shapes)]
    outputs: dict[str, Field] = {}
    acting = set(map(id, variables.values()))
    others = [x for x in state.variables().values() if inspect and id(x) not in acting]
    held = [(x, x.numpy()) for x in others if isinstance(x, keras.Variable)]

    @tf.function(autograph=False)
    def function(*values: Tensor) -> list[Tensor]:
        given = dict(zip([*inputs, *weights], values, strict=True))
        with keras.StatelessScope([(variables[name], given[name]) for name in variables] + held):
            results = _step(agent, settings, given, context, inspect)
        outputs.update({k: Field(tuple(x.shape[1:]), x.dtype.name) for k, x in results.items()})
        return list(results.values())

    concrete = function.get_concrete_function(*signature)
    if concrete.variables:
        raise InputError(
            "Acting reads a variable that is not one of the model's weights, so actors cannot "
            "get it. Keep schedules and other variables out of Agent.act."
        )
    tensors = dict(
        zip([*inputs, *weights, *outputs], concrete.inputs + concrete.outputs, strict=True)
    )
    used = sources(concrete.outputs, values_only=False)
    weights = {name: field for name, field in weights.items() if tensors[name].op.name in used}
    for leaf in (leaf for leaf in agent.env.observations if leaf.critic):
        del inputs[leaf.name("observation")]
        if tensors[leaf.name("observation")].op.name in used:
            raise InputError(
                f"{agent.settings.name} cannot have env.critic_keys: what it does or records as it "
                f"acts depends on its values, and so on {leaf.input_name!r}, which the policy must "
                "act without. Clear env.critic_keys, or keep Agent.critic_heads out of `act`."
            )
    kept = {name: tensors[name] for name in [*inputs, *weights, *outputs]}
    used |= {tensor.op.name for tensor in kept.values()}
    whole = concrete.graph.as_graph_def()
    pruned = tf.compat.v1.GraphDef(versions=whole.versions, library=whole.library)
    pruned.node.extend(node for node in whole.node if node.name in used)
    for node in pruned.node:
        node.input[:] = [name for name in node.input if not name.startswith("^")]
    evaluated = {name: np.asarray(x).tolist() for name, x in agent.eval_context().items()}
    return PolicyGraph(
        agent.env,
        inputs,
        outputs,
        weights,
        {name: tensor.name for name, tensor in kept.items()},
        context,
        evaluated,
        pruned.SerializeToString(deterministic=True),
        scheduled_context=tuple(agent.scheduled_context),
        signals=state.signals(),
    )


def for_runtime(
    graph: PolicyGraph, state: LearnerState, runtime: str, say: Callable[[str], None]
) -> PolicyGraph:
    """With its ONNX form, where `runtime` allows and it converts."""
    if runtime == "tensorflow":
        return graph
    flat = graph.flatten({f"weights.{k}": x.numpy() for k, x in state.agent.model.weights.items()})
    try:
        return with_onnx(graph, flat)
    except Exception as error:  # Converter and runtime have no common error type.
        reason = f"the policy does not run in ONNX Runtime ({str(error).strip()[:300]})"
        if runtime == "onnx":
            raise InputError(f"actors.runtime is onnx, but {reason}. Use auto.") from error
        say(f"Actors will use TensorFlow, which is slower and larger: {reason}")
        return graph


def _input_fields(agent: Agent) -> dict[str, Field]:
    env = agent.env
    fields = env.observation_fields() | {"reward": Field((), "float32"), "first": Field((), "bool")}
    fields["state.core"] = Field((agent.model.state_size,), "float32")
    fields |= {f"state.{name}": field for name, field in env.action_fields().items()}
    for leaf in env.for_policy().observations:
        older = env.frame_stack - 1 if leaf.sequence is None else 0
        fields[leaf.name("state.frames")] = Field((older, *leaf.shape), "float32")
    for name, size in agent.acting_state().items():
        if name.split(".")[0] in ("core", "action", "frames"):
            raise InputError(f"Agent.acting_state: the name {name!r} is taken. Choose another.")
        fields[f"state.{name}"] = Field((size,), "float32")
    fields["noise.gumbel"] = Field(env.options, "float32")
    fields["noise.normal"] = Field((env.continuous,), "float32")
    fields["noise.uniform"] = Field((), "float32")
    for name, values in agent.context(1).items():
        fields[f"context.{name}"] = Field(np.shape(values)[1:], "float32")
    return {name: field for name, field in fields.items() if field.nbytes}


def _step(
    agent: Agent, settings: EnvSettings, given: Tensors, named: list[str], inspect: bool
) -> Tensors:
    env, first = agent.env, given["first"]
    results, observation, goes_on = {}, {}, 1 - tf.cast(first, tf.float32)
    for leaf in env.observations:
        name, frames = leaf.name("observation"), leaf.name("state.frames")
        if frames not in given:
            count = env.frame_stack if leaf.sequence is None else 1
            frame = tf.reshape(given[name], [1, -1, *leaf.shape, 1])
            observation[name] = frame if count == 1 else tf.concat([frame] * count, -1)
            continue
        keep = tf.reshape(goes_on, [-1] + [1] * (len(leaf.shape) + 1))
        stack = tf.concat([given[frames] * keep, tf.cast(given[name], tf.float32)[:, None]], 1)
        observation[name] = tf.transpose(stack, [0, *range(2, stack.shape.rank), 1])[None]
        results[f"next_{frames}"] = stack[:, 1:]

    previous = {
        name.removeprefix("action."): given[f"state.{name}"] for name in env.action_fields()
    }
    context = {name: given[f"context.{name}"] for name in named}
    seen = (previous, shaped_reward(given["reward"], settings), first, context)
    *rows, own = tf.nest.map_structure(lambda x: tf.expand_dims(x, 0), seen)  # `[None]` is two ops.
    steps = Steps._make([observation, *rows, *[None] * 4, {}, {}, own, {}])
    empty = given["reward"][:, None][:, :0]
    outputs, state = agent.model.unroll(steps, given.get("state.core", empty))
    carried = {name: given[f"state.{name}"] * goes_on[:, None] for name in agent.acting_state()}
    outputs = {name: output[0] for name, output in outputs.items()}
    mask = allowed_options(env, given)
    action, extras, carried = agent.step(
        outputs,
        mask,
        Noise(*(given.get(f"noise.{name}") for name in Noise._fields)),
        Stream(first, context, carried),
    )
    results |= {f"next_state.{name}": carried[name] for name in agent.acting_state()}
    if inspect:
        results |= _for_people(agent, settings, agent.inspect(outputs, mask, action, steps), mask)
    if "state.core" in given:
        results["next_state.core"] = state
    for name, value in action.items():
        results[f"action.{name}"] = results[f"next_state.action.{name}"] = value
    return _env_action(env, action) | results | {f"extras.{k}": x for k, x in extras.items()}


def _for_people(agent: Agent, settings: EnvSettings, found: Tensors, mask: Tensor) -> Tensors:
    """With values in the task's units, and the options of all choices end to end."""
    env = agent.env
    if env.tasks or any(leaf.critic for leaf in env.observations):  # It acts without them.
        found = {name: x for name, x in found.items() if name == "probabilities"}
    unit = agent.model.read.reward_unit / settings.reward_scale
    shown = {name: x if name == "probabilities" else x * unit for name, x in found.items()}
    if "q_values" in shown:
        shown["q_values"] = tf.where(mask, shown["q_values"], FORBIDDEN)
    for name in (name for name in shown if name != "value"):
        shown[name] = tf.gather(flatten(shown[name]), np.flatnonzero(real_options(env)), axis=1)
    return shown


def _env_action(env: EnvSpec, action: Tensors) -> Tensors:
    results, used = {}, {"discrete": 0, "continuous": 0}
    for leaf in env.actions:
        kind = "discrete" if leaf.kind == "discrete" else "continuous"
        value = action[kind][:, used[kind] : used[kind] + leaf.size]
        used[kind] += leaf.size
        low, high = leaf.safe_bounds()
        if kind == "discrete":
            value = tf.cast(value, tf.int64) + low.astype(np.int64)
        else:
            work: Any = np.promote_types(leaf.dtype, np.float32)
            centre, radius = (x.astype(work) for x in centre_and_radius(leaf))
            value = tf.cast(value, work) * radius + centre
            value = value if np.dtype(leaf.dtype).kind == "f" else tf.floor(value + 0.5)
            value = tf.minimum(tf.maximum(value, low.astype(work)), high.astype(work))
        results[leaf.name("env_action")] = tf.reshape(tf.cast(value, leaf.dtype), [-1, *leaf.shape])
    return results
