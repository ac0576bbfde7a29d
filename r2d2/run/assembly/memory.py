"""Refuses sizes that are each within their limits, and together beyond the host's memory."""

import itertools
import math

from r2d2.config.settings import Config
from r2d2.config.widening import Shape
from r2d2.data.spec import EnvSpec
from r2d2.devices import machine
from r2d2.errors import InputError
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import Plan

# One rank's batch. So much data fills any device, and its activations may not fit a GPU.
_WIDEST_BYTES = 2**27


def least_weights(config: Config, env: EnvSpec) -> int:
    """Those after the network's first layer."""
    core, widths = _widths(config, env)
    return sum(map(math.prod, itertools.pairwise(filter(None, widths)))) + 2 * core**2


def _widths(config: Config, env: EnvSpec) -> tuple[int, list[int]]:
    """The core's, and every layer's."""
    network = config.network
    core = 0 if network.core == "none" or network.model else network.core_size
    return core, [*network.hidden, core, network.head_size, math.prod(env.options)]


def check_memory(config: Config, plan: Plan, group: Group, env: EnvSpec) -> None:
    """Before the network is built. The figures err low, so that no run that fits is refused."""
    needs = _needs(plan.shapes[0], config, plan, group, env)
    total, has = sum(needs.values()) * group.local_size, machine.memory()
    if total > has:
        raise InputError(
            f"The run needs over {total / 1e9:,.0f} GB, and this host has {has / 1e9:,.0f}. Lower "
            f"{max(needs, key=needs.__getitem__)}."
        )


def has_room_for(shape: Shape, config: Config, plan: Plan, group: Group, env: EnvSpec) -> bool:
    """For a later stage, which the run can do without."""
    batch = group.share(shape.batch_size) * _segment_bytes(config, env)
    total = sum(_needs(shape, config, plan, group, env).values()) * group.local_size
    return batch <= _WIDEST_BYTES and total <= machine.memory() / 4


def _rows(config: Config) -> int:
    return config.sequence.burn_in + config.sequence.length + 2


def _segment_bytes(config: Config, env: EnvSpec) -> int:
    state = _widths(config, env)[0] * (config.network.reach or 1)
    row = 16 + sum(field.nbytes for field in env.observation_fields().values())
    return _rows(config) * row + 4 * state


def _needs(
    shape: Shape, config: Config, plan: Plan, group: Group, env: EnvSpec
) -> dict[str, float]:
    """One rank's bytes, by the settings that they follow."""
    core, widths = _widths(config, env)
    segment = _segment_bytes(config, env)
    batch_size = group.share(shape.batch_size)
    queued = min(plan.queue_capacity, config.queue_capacity + batch_size + 2 * plan.envs)
    trained = 0 if plan.on_gpu else _rows(config) * batch_size // shape.minibatches
    return {
        "actors.envs or sequence.length": 2 * plan.envs * shape.envs_growth * segment,
        "learner.batch_size, queue.capacity or sequence.length": (
            (queued + (2 + plan.prefetch) * batch_size) * segment
        ),
        "network.core_size, network.hidden or network.head_size": 16 * least_weights(config, env),
        "learner.batch_size, sequence.length or network.core_size": (
            8 * trained * (sum(widths) + 3 * core)
        ),
    }
