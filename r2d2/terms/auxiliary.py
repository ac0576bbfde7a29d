"""Auxiliary losses for any agent. Each trains the agent's own network through a small head."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from r2d2.config.model import AuxiliarySettings
from r2d2.config.schedule import ends
from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.data.spec import Leaf
from r2d2.errors import InputError
from r2d2.losses.pixel_control import pixel_control_loss
from r2d2.networks import inputs, predictors
from r2d2.networks.distributions import DuelingValues
from r2d2.networks.inputs import rows_of
from r2d2.networks.parts import weights_of
from r2d2.networks.predictors import predict, predictor
from r2d2.terms.term import Addition, Forward, Term

LOSSES = ("reward_prediction", "pixel_control", "inverse_dynamics", "reconstruction")
Task = Callable[[Batch, Tensors], Tensor]  # It takes `Forward.features`.


def chosen_losses(settings: AuxiliarySettings) -> list[str]:
    return [name for name in LOSSES if max(ends(getattr(settings, name))) > 0]


class Auxiliary(Term):
    def __init__(self, agent: Any, settings: Any, losses: list[str]) -> None:
        super().__init__(agent, settings)
        # What the model's features can know, in an order that means something.
        self._leaves = [x for x in self.env.for_policy().observations if x.sequence is None]
        self._images = [leaf for leaf in self._leaves if leaf.is_image]
        self.heads: dict[str, keras.Model] = {}
        self._tasks: dict[str, Task] = {}
        for name in losses:
            self.heads[name], self._tasks[name] = getattr(self, f"_{name}")()

    def variables(self) -> dict[str, Any]:
        return {f"auxiliary.{name}": weight for name, weight in weights_of(self.heads).items()}

    def loss(self, batch: Batch, forward: Forward) -> Addition:
        losses = {name: task(batch, forward.features) for name, task in self._tasks.items()}
        total_t = tf.add_n([getattr(self.settings, name) * x for name, x in losses.items()])
        return Addition(total_t, losses)

    def _width(self, features: str) -> int:
        if features not in self.agent.model.widths:
            raise InputError(
                f"This auxiliary loss reads the features {features!r}. Give them among the "
                "outputs of network.model, or set auxiliary.* to 0."
            )
        return self.agent.model.widths[features]

    def _reward_prediction(self) -> tuple[keras.Model, Task]:
        head = predictor(self._width("core") + predictors.action_size(self.env), 3)

        def task(batch: Batch, features: Tensors) -> Tensor:
            action = predictors.actions_taken(self.env, batch.sequence)
            sign = tf.cast(tf.sign(batch.sequence.reward[1:]), tf.int32)
            log_probs = tf.nn.log_softmax(predict(head, features["core"][:-1], action))
            return -tf.reduce_sum(log_probs * tf.one_hot(sign + 1, 3), -1)

        return head, task

    def _pixel_control(self) -> tuple[keras.Model, Task]:
        env = self.env
        if not self._images or env.continuous:
            raise InputError("auxiliary.pixel_control needs an image and discrete actions. Use 0.")
        leaf, size = self._images[0], 1 + math.prod(env.options)
        cells = math.prod(self._pooled(self._example(leaf, inputs.as_image)).shape[1:3])
        head = predictor(self._width("core"), cells * size)

        def task(batch: Batch, features: Tensors) -> Tensor:
            steps, time = batch.sequence, features["core"].shape[0]
            frames = steps.observation[leaf.name("observation")][..., -1:]
            before, after = (inputs.as_image(leaf, rows_of(x)) for x in (frames[:-1], frames[1:]))
            change = tf.reduce_mean(self._pooled(tf.abs(after - before)), -1)
            outputs = tf.reshape(predict(head, features["core"]), [time, -1, cells, size])
            mask = steps.mask if steps.mask.shape.rank == 2 else steps.mask[:, :, None]
            q = DuelingValues(env, outputs[..., :1], outputs[..., 1:], mask)
            taken = q.of(steps.action["discrete"][:, :, None])
            change_t = tf.reshape(change, [time - 1, -1, cells])
            return pixel_control_loss(
                taken[:-1], q.of(q.best()), change_t, batch.continues, batch.trained
            )

        return head, task

    def _inverse_dynamics(self) -> tuple[keras.Model, Task]:
        # From the encoder, as the core is told the previous action.
        head = predictors.inverse_model(self.env, self._width("encoder"))
        loss = partial(predictors.inverse_loss, head, self.env)
        return head, lambda batch, features: loss(features["encoder"], batch.sequence)

    def _reconstruction(self) -> tuple[keras.Model, Task]:
        def drawn(leaf: Leaf, frame: Tensor) -> Tensor:
            if leaf in self._images:
                return inputs.flatten(self._pooled(inputs.as_image(leaf, frame)))
            return inputs.as_vector(leaf, frame)

        leaves = self._leaves
        if not leaves:
            raise InputError("auxiliary.reconstruction cannot redraw a set, and there is no more.")
        size = sum(self._example(leaf, drawn).shape[-1] for leaf in leaves)
        head = predictor(self._width("core"), size)

        def task(batch: Batch, features: Tensors) -> Tensor:
            seen, guess = batch.sequence.observation, predict(head, features["core"][:-1])
            parts = [drawn(x, rows_of(seen[x.name("observation")][:-1, ..., -1:])) for x in leaves]
            wanted = tf.reshape(tf.concat(parts, -1), tf.shape(guess))
            return tf.reduce_mean(tf.square(guess - wanted), -1)

        return head, task

    def _pooled(self, image: Tensor) -> Tensor:
        window = [-(-side // self.settings.cells) for side in image.shape[1:3]]
        return tf.nn.avg_pool2d(image, window, window, "SAME")

    def _example(self, leaf: Leaf, convert: Callable[[Leaf, Tensor], Tensor]) -> Tensor:
        return convert(leaf, tf.zeros([1, *leaf.shape, 1], leaf.dtype))
