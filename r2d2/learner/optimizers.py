"""Turns a gradient into new weights, for named groups that each have an optimizer."""

import dataclasses
import math
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from r2d2.agents.agent import WeightGroup
from r2d2.config.model import OptimizerSettings
from r2d2.data.batch import Tensor
from r2d2.errors import InputError, nearest

_REST = ""  # The group of all weights that the agent puts in none.


class _Group(NamedTuple):
    weights: list[keras.Variable]  # Those that are not frozen.
    optimizer: keras.optimizers.Optimizer
    clip_norm: Any


class FusedAdam(keras.optimizers.Optimizer):
    """One op for each weight. Keras's Adam makes dozens, which take time to trace and compile.

    Its variables are in the same order, which checkpoints rely on.
    """

    def __init__(self, rate: Callable[[], Tensor], momentum: Any, decay: Any, epsilon: Any) -> None:
        super().__init__(rate)
        self.numbers = lambda: (momentum, decay, epsilon)  # Keras would save a variable in it.
        self.moments: dict[int, tuple[keras.Variable, keras.Variable]] = {}

    def build(self, variables: list[keras.Variable]) -> None:
        super().build(variables)
        for weight in variables:
            first = self.add_variable_from_reference(weight, "momentum")
            second = self.add_variable_from_reference(weight, "velocity")
            self.moments[id(weight.value)] = first, second

    def update_step(self, gradient: Tensor, variable: tf.Variable, learning_rate: Tensor) -> None:
        first, second = self.moments[id(variable)]
        numbers = learning_rate, self.iterations + 1, *self.numbers()
        rate, step, momentum, decay, epsilon = (tf.cast(x, variable.dtype) for x in numbers)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=first.handle,
            v=second.handle,
            beta1_power=tf.pow(momentum, step),
            beta2_power=tf.pow(decay, step),
            lr=rate,
            beta1=momentum,
            beta2=decay,
            epsilon=epsilon,
            grad=tf.cast(gradient, variable.dtype),
        )


class Muon(keras.optimizers.Muon):
    """Keras's, with less arithmetic for a long matrix, such as the one that reads a picture."""

    def zeropower_via_newtonschulz5(self, x: Tensor, steps: int) -> Tensor:
        """Each step multiplies x by a polynomial of x xᵀ, so the steps need only that square.

        They multiply its rounding errors by 200,000, which float32 can bear and TF32 cannot.
        """
        short, long = sorted(x.shape)
        saves_work = 2 * long > 3 * short
        if not saves_work or tf.config.experimental.tensor_float_32_execution_enabled():
            return super().zeropower_via_newtonschulz5(x, steps)
        tall = x.shape[0] > x.shape[1]
        x /= tf.norm(x) + 1e-7
        square = tf.matmul(x, x, transpose_a=tall, transpose_b=not tall)
        product = factor = self._polynomial(square)
        for _ in range(steps - 1):
            square = factor @ square @ factor
            factor = self._polynomial(square)
            product = factor @ product
        return x @ product if tall else product @ x

    def _polynomial(self, square: Tensor) -> Tensor:
        identity = tf.eye(square.shape[0])
        return self.muon_a * identity + self.muon_b * square + self.muon_c * (square @ square)


class Optimizers:
    """Frozen weights keep their place in an optimizer, so that a resume can thaw them."""

    def __init__(
        self,
        trainable: Sequence[keras.Variable],
        groups: dict[str, WeightGroup],
        settings: OptimizerSettings,
        frozen: Collection[keras.Variable] = (),
        share: Tensor = 1.0,
    ) -> None:
        """`share` multiplies every group's rate."""
        free, still = {id(weight): weight for weight in trainable}, set(map(id, frozen))
        members = {name: _claim(name, group, free) for name, group in groups.items()}
        self._groups: dict[str, _Group] = {}
        for name, weights in ({_REST: list(free.values())} | members).items():
            own = _changed(name, settings, groups[name].settings) if name in groups else settings
            if weights:
                optimizer = _optimizer(own, share)
                optimizer.build(weights)
                moving = [weight for weight in weights if id(weight) not in still]
                self._groups[name] = _Group(moving, optimizer, own.clip_norm)
        # In the order of the flat gradient.
        self.weights = [weight for group in self._groups.values() for weight in group.weights]
        if not self.weights:
            raise InputError("init.freeze leaves no weight to train. Name fewer parts.")

    def apply(self, flat: Tensor) -> None:
        """Each group's gradient is clipped by its own norm."""
        groups = [group for group in self._groups.values() if group.weights]
        sizes = [[math.prod(weight.shape) for weight in group.weights] for group in groups]
        gradients = tf.split(flat, list(map(sum, sizes)))
        for (weights, optimizer, limit), own, gradient in zip(
            groups, sizes, gradients, strict=True
        ):
            if limit is not None:
                gradient *= limit / tf.maximum(tf.sqrt(tf.reduce_sum(tf.square(gradient))), limit)
            parts = zip(tf.split(gradient, own), weights, strict=True)
            optimizer.apply([tf.reshape(part, weight.shape) for part, weight in parts], weights)

    def variables(self) -> dict[str, Any]:
        return {
            ".".join(filter(None, ["optimizer", name, str(index)])): variable
            for name, group in self._groups.items()
            for index, variable in enumerate(group.optimizer.variables)
        }


def _claim(name: str, group: WeightGroup, free: dict[int, keras.Variable]) -> list[keras.Variable]:
    weights = [weight for weight in group.weights if weight.trainable or id(weight) in free]
    if not all(id(weight) in free for weight in weights):
        raise InputError(
            f"The weight group {name!r} has a weight that is in another group, or in no network "
            "of the agent. Pass each network to `add_network`, and list each weight once."
        )
    return [free.pop(id(weight)) for weight in weights]


def _changed(name: str, settings: OptimizerSettings, changes: dict[str, Any]) -> OptimizerSettings:
    for key in changes.keys() - vars(settings).keys():
        raise InputError(
            f"The weight group {name!r} sets {key!r}, which is no key of `optimizer`. "
            f"{nearest(key, vars(settings))}"
        )
    return dataclasses.replace(settings, **changes)


def _optimizer(settings: Any, share: Tensor) -> keras.optimizers.Optimizer:
    def rate() -> Any:  # A callable, so that the rate comes from the config and not a checkpoint.
        return tf.convert_to_tensor(settings.learning_rate, tf.float32) * share

    def decay(default: float) -> Any:
        return default if settings.decay is None else settings.decay

    if settings.name == "adam":
        return FusedAdam(rate, settings.momentum, decay(0.999), settings.epsilon)
    if settings.name == "muon":
        return Muon(
            rate,
            adam_beta_1=settings.momentum,
            adam_beta_2=decay(0.999),
            epsilon=settings.epsilon,
            momentum=settings.momentum,
            weight_decay=None,
            adam_weight_decay=None,
        )
    if settings.name == "rmsprop":
        return keras.optimizers.RMSprop(rate, rho=decay(0.99), epsilon=settings.epsilon)
    if settings.name == "sgd":
        return keras.optimizers.SGD(rate)
    raise InputError(f"There is no optimizer {settings.name!r}. Use adam, muon, rmsprop or sgd.")
