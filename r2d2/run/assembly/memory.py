"""Refuses sizes that are each within their limits, and together beyond the host's memory."""

import itertools
import math

from r2d2.config.settings import Config
from r2d2.data.spec import EnvSpec
from r2d2.devices import machine
from r2d2.errors import InputError
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import Plan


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
    network, rows = config.network, config.sequence.burn_in + config.sequence.length + 2
    core, widths = _widths(config, env)
    state = core * (network.reach or 1)
    segment = rows * (16 + sum(f.nbytes for f in env.observation_fields().values())) + 4 * state
    trained = 0 if plan.on_gpu else rows * plan.batch_size // config.learner.minibatches
    needs = {
        "actors.envs or sequence.length": 2 * plan.envs * segment,
        "learner.batch_size, queue.capacity or sequence.length": (
            (plan.queue_capacity + (2 + plan.prefetch) * plan.batch_size) * segment
        ),
        "network.core_size, network.hidden or network.head_size": 16 * least_weights(config, env),
        "learner.batch_size, sequence.length or network.core_size": (
            8 * trained * (sum(widths) + 3 * core)
        ),
    }
    total, has = sum(needs.values()) * group.local_size, machine.memory()
    if total > has:
        raise InputError(
            f"The run needs over {total / 1e9:,.0f} GB, and this host has {has / 1e9:,.0f}. Lower "
            f"{max(needs, key=needs.__getitem__)}."
        )
