"""The learner's variables: each policy's agent, terms and optimizers, and how they are saved."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2 import seeds
from r2d2.agents.agent import Agent, WeightGroup
from r2d2.config.agents import BUILT_IN, agent_class
from r2d2.config.sections import PolicyConfig
from r2d2.data.batch import Batch, Tensors
from r2d2.data.segment import SegmentSpec
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.errors import InputError, RunError
from r2d2.learner.average import WeightAverage
from r2d2.learner.loss_scale import LossScale
from r2d2.learner.optimizers import Optimizers
from r2d2.learner.parts import parts_of, select, trained_parts
from r2d2.learner.schedules import Schedules
from r2d2.networks.parts import random_states
from r2d2.pipeline.split import to_batch
from r2d2.policy.policy_set import named, under
from r2d2.terms.choose import make_terms
from r2d2.terms.pace import Pace
from r2d2.user_code.blame import blaming


class LearnerState:
    def __init__(
        self, config: PolicyConfig, env: EnvSpec, device: str, schedules: Schedules, index: int
    ) -> None:
        """`index` is its place among several policies, which share their `schedules`."""
        self._config, live = config.networks, schedules.live
        # Layers are numbered by process, and TensorFlow orders a sum's terms by their names.
        keras.utils.clear_session(free_memory=False)
        keras.utils.set_random_seed(seeds.derive(config.networks.seed, "weights") + index)
        with tf.device(device):
            self.agent = _make_agent(config, env, live("agent", config.agent))
            self.eta = live("replay", config.replay).eta
            self.filter = live("filter", config.filter)
            dials = {x: schedules.dial(f"constraints/{x}/multiplier") for x in config.constraints}
            self.terms = make_terms(config, self.agent, live, dials)
            self.parts = trained_parts(self.agent)
            self.loss_scale = LossScale() if self._config.precision == "float16" else None
            self.frozen = select(self.parts, config.freeze, "init.freeze")
            self.optimizers = self._make_optimizers(live("optimizer", config.optimizer))
            self.updates = tf.Variable(0, dtype=tf.int64, trainable=False)
            self.average = WeightAverage(self.agent.model.weights, config.optimizer.average)

    def weights_loaded(self) -> None:
        """Its networks have taken another run's weights, or their first statistics."""
        self.agent.weights_loaded()
        self.average.restart()

    def _make_optimizers(self, settings: Any) -> Optimizers:
        owned = [x for part in self.parts.values() for x in part.weights.values()]
        of_terms = [x for term in self.terms.values() for x in term.variables().values()]
        trainable = [x for x in owned + of_terms if isinstance(x, keras.Variable) and x.trainable]
        groups = self.agent.weight_groups()
        if settings.name == "muon":  # Its cost is for each matrix, and terms have many small ones.
            plain = [x for x in of_terms if isinstance(x, keras.Variable)]
            groups = {"terms": WeightGroup(plain, {"name": "adam"})} | groups
        frozen = [x for name in self.frozen for x in self.parts[name].weights.values()]
        pace = self.terms.get("pace")
        share = pace.share if isinstance(pace, Pace) else 1.0
        optimizers = Optimizers(trainable, groups, settings, frozen, share)
        for name in self.frozen:  # So that its own statistics stay too.
            self.parts[name].layer.trainable = False
        return optimizers

    def batch(self, tensors: Tensors, spec: SegmentSpec) -> Batch:
        """With its rewards in the units that the agent learns in."""
        batch = to_batch(tensors, spec, self._config.env)
        return batch._replace(reward=self.agent.model.read.learned_reward(batch))

    def prepare(self, batch: Batch) -> tuple[Any, Tensors]:
        """The agent's states and targets."""
        states = self.agent.prepare(batch)
        return states, self.agent.targets(batch, states)

    def signals(self) -> tuple[str, ...]:
        owners: list[Any] = [self.agent, *self.terms.values()]
        return tuple(sorted({name for owner in owners for name in owner.signals()}))

    def acting_agent(self) -> Agent:
        """One to trace the policy from. Actors compute in float32, whatever the learner does."""
        config, agent = self._config, self.agent
        if config.precision == "float32":
            return agent
        return type(agent)(
            dataclasses.replace(config, precision="float32"), agent.env, agent.settings
        )

    def variables(self) -> dict[str, Any]:
        """All that a checkpoint holds, by its names."""
        parts = self.parts | parts_of(self.agent.fixed_networks)
        found = {name: x for part in parts.values() for name, x in part.weights.items()}
        found |= {f"agent.{name}": x for name, x in self.agent.variables().items()}
        for term in self.terms.values():
            found |= term.variables()
        found |= self.average.variables
        return (
            found | self._own_variables() | self.optimizers.variables() | {"updates": self.updates}
        )

    def _own_variables(self) -> dict[str, Any]:
        counters = random_states({name: part.layer for name, part in self.parts.items()})
        found = {f"random.{name}": counter for name, counter in counters.items()}
        return found | ({"loss_scale": self.loss_scale.variable} if self.loss_scale else {})

    def save(self) -> Arrays:
        arrays = {name: np.asarray(x.numpy()) for name, x in self.variables().items()}
        check_finite(*(x for name, x in arrays.items() if name.startswith("weights.")))
        return arrays

    def restore(self, arrays: Arrays) -> None:
        optional = {*self._own_variables()}  # Each starts at a value that has no effect.
        optional.update(*(term.variables() for term in self.terms.values() if term.optional))
        variables = {k: x for k, x in self.variables().items() if k in arrays or k not in optional}
        shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
        stored = {k: x.shape for k, x in arrays.items() if k in variables or k != "loss_scale"}
        for name in sorted(shapes.keys() | stored.keys()):
            if shapes.get(name) != stored.get(name):
                raise InputError(
                    f"The checkpoint does not fit: {name} was {stored.get(name, 'absent')} and is "
                    f"now {shapes.get(name, 'absent')}. Has the environment, the network or "
                    "learner.terms changed? Undo that, or start a new run."
                )
        for name, variable in variables.items():
            variable.assign(arrays[name])


class Policies(dict[str, LearnerState]):
    """By name. One policy is a dict of one."""

    def __init__(self, config: PolicyConfig, specs: dict[str, EnvSpec], device: str) -> None:
        self.schedules = Schedules()
        for index, (name, spec) in enumerate(specs.items()):
            self[name] = LearnerState(config, spec, device, self.schedules, index)
        self.first = next(iter(self.values()))  # It draws the context, and all count alike.

    def variables(self) -> dict[str, Any]:
        return named({name: own.variables() for name, own in self.items()})

    def save(self) -> Arrays:
        return named({name: own.save() for name, own in self.items()})

    def restore(self, arrays: Arrays) -> None:
        for name, own in self.items():
            own.restore(under(name, len(self), arrays))


def check_finite(*weights: np.ndarray) -> None:
    if not all(np.isfinite(array).all() for array in weights):
        raise RunError("The weights overflowed. Lower optimizer.learning_rate and resume.")


def _make_agent(config: PolicyConfig, env: EnvSpec, settings: Any) -> Agent:
    kind = agent_class(config.agent.name)
    if config.agent.name in BUILT_IN:
        return kind(config.networks, env, settings)
    with blaming("agent.name", kind):
        return kind(config.networks, env, settings)
