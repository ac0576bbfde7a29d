"""Starts a learner from another run's weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from r2d2.data.spec import Arrays, EnvSpec
from r2d2.errors import InputError
from r2d2.learner.parts import Part, select
from r2d2.learner.state import LearnerState
from r2d2.networks.reader import GAINS, REWARDS, TASK_REWARDS
from r2d2.policy.policy_set import averaged

_REWARDS_REMEMBERED = 1000.0


class Transfer(NamedTuple):
    loaded: list[str]
    new: list[str]
    unused: list[str]  # What the other run has learned, and this one has no place for.

    def describe(self) -> str:
        lists = {"loaded": self.loaded, "left new": self.new, "did not use its": self.unused}
        said = [f"{words} {', '.join(names)}" for words, names in lists.items() if names]
        return f"init.from: {'; '.join(said)}."


def transfer(state: LearnerState, arrays: Arrays, env: EnvSpec, names: Sequence[str]) -> Transfer:
    """`env` is the other run's. Without `names`, only what depends on the task may not fit."""
    parts, arrays = state.parts, averaged(arrays)
    wanted = select(parts, names, "init.parts") if names else list(parts)
    fitting = {name: found for name in wanted if (found := _fitted(parts[name], arrays, env))}
    if env.tasks != state.agent.env.tasks:
        fitting.pop(TASK_REWARDS, None)
    # Gains begin at 1, which is right for weights that were trained without any.
    misfits = [name for name in wanted if name not in fitting and parts[name].own_name != GAINS]
    if misfits := [name for name in misfits if names or _must_fit(parts[name], state)]:
        raise InputError(
            f"init.from: that run has no {', '.join(misfits)} of this shape. Give both runs the "
            "same observations, env.normalize_* and network.* settings, previous_action included, "
            f"or name in init.parts only what fits: {', '.join(fitting) or 'nothing does'}."
        )
    stored = dict.fromkeys(k[8:].rpartition("/")[0] for k in arrays if k.startswith("weights."))
    unused = [name for name in stored if name not in parts]
    reads_inputs = any(map(state.agent.model.reads_inputs, fitting))
    if reads_inputs and any(x.startswith("normalizer") for x in unused):
        raise InputError(
            "init.from: that run normalized its inputs, and its weights would misread raw ones. "
            "Give this run its env.normalize_observations and env.normalize_images."
        )
    if reads_inputs and GAINS in unused:
        raise InputError(
            "init.from: that run learned gains for its inputs, and its weights would misread "
            "inputs without them. Give this run its network.gains_from."
        )
    for name, values in fitting.items():
        for weight, value in zip(parts[name].weights.values(), values, strict=True):
            weight.assign(value)
    for name in fitting:
        if parts[name].own_name.endswith(REWARDS):  # The new task's rewards are to have their say.
            count = parts[name].layer.count
            count.assign(np.minimum(count.numpy(), _REWARDS_REMEMBERED))
    new = [name for name in parts if name not in fitting]
    for name, term in state.terms.items():
        if not term.load(arrays, fitting) and term.variables() and not term.optional:
            new.append(name)
    state.weights_loaded()
    return Transfer(list(fitting), new, unused)


def _fitted(part: Part, arrays: Arrays, env: EnvSpec) -> list | None:
    prefix = next(iter(part.weights)).rpartition("/")[0]
    if {name for name in arrays if name.rpartition("/")[0] == prefix} != part.weights.keys():
        return None
    values = [arrays[name] for name in part.weights]
    if part.network:
        values = part.network.adapted(part.own_name, values, env)
    shapes = [tuple(weight.shape) for weight in part.weights.values()]
    return values if [value.shape for value in values] == shapes else None


def _must_fit(part: Part, state: LearnerState) -> bool:
    """The built-in model's encoder and core must. In a user's, any part may be a head."""
    model = state.agent.model
    shared = ["core", *model.part_groups().get("encoder", [])] if model.part_groups() else []
    for_critic = [x.name("normalizer") for x in model.env.observations if x.critic]
    normalizes = part.is_normalizer and part.own_name not in for_critic
    return part.network is model and (part.own_name in shared or normalizes)
