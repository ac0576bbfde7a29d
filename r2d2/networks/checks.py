"""Makes the network that a config names, and looks for mistakes where it is the user's code."""

from collections.abc import Collection
from typing import Any

import numpy as np
import tensorflow as tf

from r2d2.config.sections import NetworkConfig
from r2d2.data.batch import Steps, Tensor, Tensors
from r2d2.data.spec import EnvSpec
from r2d2.errors import InputError
from r2d2.networks.cores import Core
from r2d2.networks.dependencies import sources
from r2d2.networks.model import Model
from r2d2.networks.network import Network
from r2d2.networks.reader import Inputs
from r2d2.user_code.blame import blaming, definition
from r2d2.user_code.imports import import_object

_TIME, _BATCH = 3, 2


def make_network(
    config: NetworkConfig,
    env: EnvSpec,
    heads: dict[str, int],
    critic_heads: Collection[str] = (),
    detached_heads: Collection[str] = (),
) -> Network:
    own = {key: import_object(path) for key, path in config.network.own_code.items()}
    for key, base in ("network.model", Network), ("network.core", Core):
        if key in own and not (isinstance(own[key], type) and issubclass(own[key], base)):
            raise InputError(f"{key}: {definition(own[key])}: subclass r2d2.{base.__name__}.")
    if not own:
        return Model(config, env, heads, critic_heads, detached_heads)
    key = next(key for key in ("network.model", "network.core", *own) if key in own)
    with blaming(key, own[key]):
        if "network.model" in own:  # Its author decides what each head trains.
            network = own["network.model"](config, env, heads, critic_heads)
        else:
            network = Model(config, env, heads, critic_heads, detached_heads)
        _check(network, own)
    return network


def _check(network: Network, own: dict[str, Any]) -> None:
    def blame(*keys: str, last: str = "") -> str:
        key = next(key for key in ("network.model", *keys, *own) if key in own)
        code = own[key].forward if key == "network.model" else own[key]
        return f"{key}: {definition(code, last)}:"

    steps, state = _random_steps(network), network.initial_state(_BATCH)
    outputs, after = _forward(network, steps, state)
    for name, size in network.heads.items():
        if name not in outputs:
            raise InputError(
                f"{blame(last='return')} there is no output {name!r}. Give one for each of "
                f"self.heads: {', '.join(network.heads)}."
            )
        if outputs[name].shape != (_TIME * _BATCH, size):
            raise InputError(
                f"{blame(last='return')} {name} has the shape {outputs[name].shape} for "
                f"{_TIME * _BATCH} rows, and must be [rows, {size}]."
            )
    if getattr(after, "shape", None) != state.shape:
        raise InputError(
            f"{blame('network.core', last='return')} the state must come back as [batch, "
            f"state_size], which is {state.shape} here, not {getattr(after, 'shape', after)}."
        )
    _check_dependencies(network, blame("network.encoder"))
    _check_agreement(network, steps, blame("network.core"))


def _forward(network: Network, steps: Steps, state: Tensor) -> tuple[Tensors, Tensor]:
    return network.forward(network.read(steps), network.previous(steps), steps.first, state)


def _check_dependencies(network: Network, blame: str) -> None:
    steps, used = network.example(_TIME, _BATCH), dict[str, set[str]]()

    @tf.function(autograph=False)
    def traced(inputs: Tensors, previous: Tensor, first: Tensor, state: Tensor) -> None:
        given = Inputs({name: tf.identity(x) for name, x in inputs.items()})
        given.logs = read_inputs.logs
        names = {x.op.name: name for name, x in given.items()}
        outputs, state = network.forward(given, previous, first, state)
        for head, x in ({name: outputs[name] for name in network.heads} | {"state": state}).items():
            used[head] = {names[op] for op in sources([x]) & names.keys()}

    read_inputs = network.read(steps)
    inputs = dict(read_inputs)
    arguments = inputs, network.previous(steps), steps.first, network.initial_state(_BATCH)
    read = traced.get_concrete_function(*arguments).variables
    known = {id(x.value) for x in network.weights.values()}
    if strays := [x.name for x in read if id(x) not in known and x.dtype.is_floating]:
        raise InputError(
            f"{blame} it uses {strays[0]}, which is in none of its parts and would be neither "
            "trained nor saved. Make each layer in `build`, and keep it in an attribute."
        )
    for name in inputs:
        readers = [head for head, names in used.items() if name in names]
        if not readers and not name.endswith(".present"):
            raise InputError(
                f"{blame} the input {name!r} is not used. Use it, or leave it out with "
                "env.observation_keys."
            )
        leaks = [head for head in readers if head not in network.critic_heads]
        if leaks and name in network.critic_inputs:
            raise InputError(
                f"{blame} {leaks[0]} depends on {name!r}, which is one of env.critic_keys. Only "
                f"{', '.join(network.critic_heads)} may read self.critic_inputs."
            )


def _check_agreement(network: Network, steps: Steps, blame: str) -> None:
    """An actor takes one step at a time, and the learner a whole batch of sequences."""
    state = network.initial_state(_BATCH)
    whole, _ = network.unroll(steps, state + tf.cast(steps.first[0], tf.float32)[:, None])
    for stream in range(_BATCH):
        own = state[:1]
        for t in range(_TIME):
            at = (slice(t, t + 1), slice(stream, stream + 1))
            row = tf.nest.map_structure(lambda x, at=at: x if x is None else x[at], steps)
            outputs, own = network.unroll(row, own)
            tolerance = 2e-3 if network.precision == "float32" else 5e-2
            for name, x in outputs.items():
                size = np.abs(whole[name]).max()
                if not np.allclose(x, whole[name][at], rtol=0, atol=tolerance * size + 1e-6):
                    raise InputError(
                        f"{blame} {name} differs between one step at a time and a whole batch, so "
                        "actors and learner would disagree. Keep rows apart, in the order "
                        "time * batch, and reset the state where `first` is true."
                    )


def _random_steps(network: Network) -> Steps:
    random, steps = np.random.default_rng(0), network.example(_TIME, _BATCH)
    observation = {}
    for leaf in network.env.observations:
        name = leaf.name("observation")
        low, high = (np.clip(x, -100, 100).reshape(*leaf.shape, 1) for x in leaf.bounds())
        values = random.uniform(low, high, steps.observation[name].shape)
        whole = leaf.kind != "box" or "float" not in leaf.dtype
        observation[name] = tf.constant((values.round() if whole else values).astype(leaf.dtype))
    first = np.zeros((_TIME, _BATCH), bool)
    first[0, 0] = first[2, 1] = True
    return steps._replace(observation=observation, first=tf.constant(first))
