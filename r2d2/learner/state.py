"""The learner's variables: agent, optimizer and schedules, and how they are saved."""

import dataclasses
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from r2d2.agents.agent import Agent
from r2d2.agents.auxiliary import Auxiliary
from r2d2.agents.curiosity import Curiosity
from r2d2.config import seeds
from r2d2.config.agents import agent_class
from r2d2.config.errors import InputError, RunError
from r2d2.config.schedule import Schedule
from r2d2.config.settings import Config
from r2d2.data.spec import Arrays, EnvSpec
from r2d2.learner.loss_scale import LossScale
from r2d2.pipeline.rollout import Release

# A checkpoint may lack these, or have them in vain. Each starts at a value that has no effect.
_VALUE_SCALE = "agent.value_scale/"
_OPTIONAL = ("loss_scale", _VALUE_SCALE)


class LearnerState:
    def __init__(self, config: Config, env: EnvSpec, device: str) -> None:
        self.config = config
        self._scheduled: dict[str, tuple[Schedule, tf.Variable]] = {}
        # Layers are numbered by process, and TensorFlow orders a sum's terms by their names.
        keras.utils.clear_session(free_memory=False)
        keras.utils.set_random_seed(seeds.derive(config.seed, "weights"))
        with tf.device(device):
            settings = self._live("agent")
            self.agent: Agent = agent_class(config.agent.name)(config, env, settings)
            self.eta = self._live("replay").eta
            self.max_kl = self._live("filter").max_kl
            self.auxiliary = Auxiliary(config, env, self.agent.model, self._live("auxiliary"))
            self._added = {f"auxiliary.{k}": w for k, w in self.auxiliary.weights.items()}
            self.curiosity = None
            if config.curiosity.kind != "none":
                self.curiosity = Curiosity(config, env, self._live("curiosity"))
                self._added |= {f"curiosity.{i}": w for i, w in enumerate(self.curiosity.weights)}
            added = [weight for weight in self._added.values() if weight.trainable]
            self.trainable = self.agent.model.trainable + added
            self.loss_scale = LossScale() if config.learner.precision == "float16" else None
            self.optimizer_settings = self._live("optimizer")
            self.optimizer = _optimizer(self.optimizer_settings)
            self.optimizer.build(self.trainable)
            self.updates = tf.Variable(0, dtype=tf.int64, trainable=False)
        self._weights = {f"weights.{k}": w for k, w in self.agent.model.weights.items()}
        self._flat = tf.function(
            lambda: tf.concat([tf.reshape(w.value, [-1]) for w in self._weights.values()], 0)
        ).get_concrete_function()

    def _live(self, name: str) -> Any:
        """A section of the config, with a variable in place of each schedule."""
        section, variables = getattr(self.config, name), {}
        for key, value in vars(section).items():
            if isinstance(value, Schedule):
                variables[key] = tf.Variable(value.start, trainable=False)
                self._scheduled[f"{name}.{key}"] = (value, variables[key])
        return dataclasses.replace(section, **variables)

    def acting_agent(self) -> Agent:
        """One to trace the policy from. Actors compute in float32, whatever the learner does."""
        config, agent = self.config, self.agent
        if config.learner.precision == "float32":
            return agent
        learner = dataclasses.replace(config.learner, precision="float32")
        return type(agent)(dataclasses.replace(config, learner=learner), agent.env, agent.settings)

    def follow_schedules(self, clock: int) -> None:
        for schedule, variable in self._scheduled.values():
            value = tf.constant(schedule.at(clock), tf.float32)
            tf.raw_ops.AssignVariableOp(resource=variable.handle, value=value)

    def scheduled_values(self, clock: int) -> dict[str, float]:
        return {f"schedule/{key}": item[0].at(clock) for key, item in self._scheduled.items()}

    def flat_weights(self) -> np.ndarray:
        flat = self._flat().numpy()
        if not np.isfinite(flat).all():
            raise RunError("The weights overflowed. Lower optimizer.learning_rate and resume.")
        return flat

    def release(self, version: int, envs: int) -> Release:
        return Release(version, self.flat_weights(), self.agent.epsilons(envs))

    def _variables(self) -> dict[str, Any]:
        agent = {f"agent.{name}": item for name, item in self.agent.variables().items()}
        slots = {f"optimizer.{i}": item for i, item in enumerate(self.optimizer.variables)}
        scale = {"loss_scale": self.loss_scale.variable} if self.loss_scale else {}
        return self._weights | agent | self._added | slots | scale | {"updates": self.updates}

    def save(self) -> Arrays:
        self.flat_weights()
        return {name: np.asarray(item.numpy()) for name, item in self._variables().items()}

    def restore(self, arrays: Arrays) -> None:
        variables = self._variables()
        unmatched = {
            name for name in variables.keys() ^ arrays.keys() if name.startswith(_OPTIONAL)
        }
        variables = {name: x for name, x in variables.items() if name not in unmatched}
        arrays = {name: x for name, x in arrays.items() if name not in unmatched}
        shapes = {name: tuple(variable.shape) for name, variable in variables.items()}
        stored = {name: array.shape for name, array in arrays.items()}
        for name in sorted(shapes.keys() | stored.keys()):
            if shapes.get(name) != stored.get(name):
                raise InputError(
                    f"The checkpoint does not fit: {name} was {stored.get(name, 'absent')} and is "
                    f"now {shapes.get(name, 'absent')}. Has the environment or the network "
                    "changed? Undo that, or start a new run."
                )
        for name, variable in variables.items():
            variable.assign(arrays[name])

    def load_weights(self, arrays: Arrays) -> list[str]:
        """Takes each part of the model that another run has in the same shape. Names the rest."""
        parts: dict[str, list[str]] = {}
        for name in self._weights:
            parts.setdefault(name.rpartition("/")[0].removeprefix("weights."), []).append(name)
        fresh = []
        for part, names in parts.items():
            if all(k in arrays and arrays[k].shape == tuple(self._weights[k].shape) for k in names):
                for name in names:
                    self._weights[name].assign(arrays[name])
            else:
                fresh.append(part)
        misfits = [part for part in fresh if not part.startswith("head.")]
        if misfits:
            raise InputError(
                f"init.from: that run has no {', '.join(misfits)} of this shape. Give both runs "
                "the same observations and network.* settings, previous_action included."
            )
        for name, variable in self._variables().items():
            if name.startswith(_VALUE_SCALE) and name in arrays and "head.value" not in fresh:
                variable.assign(arrays[name])
        self.agent.weights_loaded()
        return fresh


def _optimizer(settings: Any) -> keras.optimizers.Optimizer:
    def rate() -> Any:  # A callable, so that the rate comes from the config and not a checkpoint.
        return tf.convert_to_tensor(settings.learning_rate, tf.float32)

    if settings.name == "adam":
        return keras.optimizers.Adam(rate, beta_2=settings.decay or 0.999, epsilon=settings.epsilon)
    if settings.name == "rmsprop":
        return keras.optimizers.RMSprop(rate, rho=settings.decay or 0.99, epsilon=settings.epsilon)
    return keras.optimizers.SGD(rate)
