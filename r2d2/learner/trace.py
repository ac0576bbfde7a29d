"""Traces an agent's acting into a pure function that needs none of the agent's code."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Agent
from r2d2.config.errors import InputError
from r2d2.config.settings import Config
from r2d2.data.batch import Noise, Steps, Tensor, Tensors
from r2d2.data.codec import centre_and_radius
from r2d2.data.spec import EnvSpec, Field
from r2d2.networks.inputs import allowed_options, shaped_reward
from r2d2.policy.convert import with_onnx
from r2d2.policy.graph import PolicyGraph


def trace_policy(agent: Agent, config: Config, say: Callable[[str], None]) -> PolicyGraph:
    variables = {f"weights.{name}": weight for name, weight in agent.model.weights.items()}
    weights = {name: Field(tuple(w.shape), w.dtype) for name, w in variables.items()}
    inputs = _input_fields(agent)
    shapes = [((None, *f.shape), f.dtype) for f in inputs.values()] + list(weights.values())
    signature = [tf.TensorSpec(*shape, name=f"input_{i}") for i, shape in enumerate(shapes)]
    outputs: dict[str, Field] = {}

    @tf.function(autograph=False)
    def function(*values: Tensor) -> list[Tensor]:
        given = dict(zip([*inputs, *weights], values, strict=True))
        with keras.StatelessScope([(variables[name], given[name]) for name in variables]):
            results = _step(agent, config, given)
        outputs.update({k: Field(tuple(x.shape[1:]), x.dtype.name) for k, x in results.items()})
        return list(results.values())

    concrete = function.get_concrete_function(*signature)
    if concrete.variables:
        raise InputError(
            "Acting reads a variable that is not one of the model's weights, so actors cannot "
            "get it. Keep schedules and other variables out of Agent.act."
        )
    tensors = [tensor.name for tensor in concrete.inputs + concrete.outputs]
    graph = PolicyGraph(
        agent.env,
        inputs,
        outputs,
        weights,
        dict(zip([*inputs, *weights, *outputs], tensors, strict=True)),
        agent.eval_epsilon,
        concrete.graph.as_graph_def().SerializeToString(),
    )
    if config.actors.runtime == "tensorflow":
        return graph
    flat = graph.flatten({name: weight.numpy() for name, weight in variables.items()})
    try:
        return with_onnx(graph, function, signature, flat)
    except Exception as error:  # Converter and runtime have no common error type.
        reason = f"the policy does not run in ONNX Runtime ({str(error).strip()[:300]})"
        if config.actors.runtime == "onnx":
            raise InputError(f"actors.runtime is onnx, but {reason}. Use auto.") from error
        say(f"Actors will use TensorFlow, which is slower and larger: {reason}")
        return graph


def _input_fields(agent: Agent) -> dict[str, Field]:
    env = agent.env
    fields = env.observation_fields() | {"reward": Field((), "float32"), "first": Field((), "bool")}
    fields["state.core"] = Field((agent.model.state_size,), "float32")
    fields |= {f"state.{name}": field for name, field in env.action_fields().items()}
    for leaf in env.observations:
        fields[leaf.name("state.frames")] = Field((env.frame_stack - 1, *leaf.shape), "float32")
    fields["noise.gumbel"] = Field(env.options, "float32")
    fields["noise.normal"] = Field((env.continuous,), "float32")
    if agent.noise_memory:
        fields["state.noise"] = fields["noise.normal"]
    fields["noise.uniform"] = fields["noise.epsilon"] = Field((), "float32")
    return {name: field for name, field in fields.items() if field.nbytes}


def _step(agent: Agent, config: Config, given: Tensors) -> Tensors:
    env, first = agent.env, given["first"]
    results, observation = {}, {}
    for leaf in env.observations:
        name, frames = leaf.name("observation"), leaf.name("state.frames")
        if frames not in given:
            observation[name] = given[name][..., None]
            continue
        keep = tf.reshape(1 - tf.cast(first, tf.float32), [-1] + [1] * (len(leaf.shape) + 1))
        stack = tf.concat([given[frames] * keep, tf.cast(given[name], tf.float32)[:, None]], 1)
        observation[name] = tf.transpose(stack, [0, *range(2, stack.shape.rank), 1])
        results[f"next_{frames}"] = stack[:, 1:]

    previous = {
        name.removeprefix("action."): given[f"state.{name}"] for name in env.action_fields()
    }
    seen = (observation, previous, shaped_reward(given["reward"], config.env), first)
    steps = Steps._make([*tf.nest.map_structure(lambda x: x[None], seen), *[None] * 4, {}, {}])
    outputs, state = agent.model.unroll(steps, given.get("state.core"))
    noise = Noise(*(given.get(f"noise.{name}") for name in Noise._fields))
    if "state.noise" in given:
        kept = agent.noise_memory * (1 - tf.cast(first, tf.float32))[:, None]
        drifted = kept * given["state.noise"] + tf.sqrt(1 - kept * kept) * noise.normal
        noise, results["next_state.noise"] = noise._replace(normal=drifted), drifted
    action, extras = agent.act(
        {name: output[0] for name, output in outputs.items()},
        allowed_options(env, given.get("mask")),
        noise,
    )
    if state is not None:
        results["next_state.core"] = state
    for name, value in action.items():
        results[f"action.{name}"] = results[f"next_state.action.{name}"] = value
    return _env_action(env, action) | results | {f"extras.{k}": x for k, x in extras.items()}


def _env_action(env: EnvSpec, action: Tensors) -> Tensors:
    results, used = {}, {"discrete": 0, "continuous": 0}
    for leaf in env.actions:
        kind = "discrete" if leaf.kind == "discrete" else "continuous"
        value = action[kind][:, used[kind] : used[kind] + leaf.size]
        used[kind] += leaf.size
        low, high = leaf.bounds()
        if kind == "discrete":
            value = tf.cast(value, tf.int64) + low.astype(np.int64)
        else:
            work: Any = np.promote_types(leaf.dtype, np.float32)
            centre, radius = (x.astype(work) for x in centre_and_radius(leaf))
            value = tf.cast(value, work) * radius + centre
            value = tf.minimum(tf.maximum(value, low.astype(work)), high.astype(work))
        results[leaf.name("env_action")] = tf.reshape(tf.cast(value, leaf.dtype), [-1, *leaf.shape])
    return results
