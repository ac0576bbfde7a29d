"""Auxiliary losses for any agent. Each trains the agent's own network through a small head."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from r2d2.config.errors import InputError
from r2d2.config.schedule import ends
from r2d2.config.settings import Config
from r2d2.data.batch import Batch, Tensor, Tensors
from r2d2.data.spec import EnvSpec, Leaf
from r2d2.losses.pixel_control import pixel_control_loss
from r2d2.networks import inputs, predictors
from r2d2.networks.distributions import DuelingValues
from r2d2.networks.model import Features, Model, rows_of
from r2d2.networks.predictors import predict, predictor

Task = Callable[[Batch, Features], Tensor]  # Features are `[T + 1, batch, features]` here.


class Auxiliary:
    def __init__(self, config: Config, env: EnvSpec, model: Model, settings: Any) -> None:
        self._env, self._model, self._settings = env, model, settings
        self._images = [leaf for leaf in env.observations if leaf.is_image]
        self.heads: dict[str, keras.Model] = {}
        self._tasks: dict[str, Task] = {}
        for name, build in {
            "reward_prediction": self._reward_prediction,
            "pixel_control": self._pixel_control,
            "inverse_dynamics": self._inverse_dynamics,
            "reconstruction": self._reconstruction,
        }.items():
            if max(ends(getattr(config.auxiliary, name))) > 0:
                self.heads[name], self._tasks[name] = build()

    @property
    def weights(self) -> dict[str, keras.Variable]:
        return {f"{k}/{i}": w for k, head in self.heads.items() for i, w in enumerate(head.weights)}

    def loss(self, batch: Batch, features: Features) -> tuple[Tensor, Tensors]:
        """The weighted sum for each step, and each loss as a metric."""
        time = batch.sequence.first.shape[0]
        features = Features(*(tf.reshape(x, [time, -1, x.shape[-1]]) for x in features))
        losses = {name: task(batch, features) for name, task in self._tasks.items()}
        total_t = tf.add_n([getattr(self._settings, name) * x for name, x in losses.items()])
        return total_t, {f"auxiliary/{name}": x for name, x in losses.items()}

    def _reward_prediction(self) -> tuple[keras.Model, Task]:
        head = predictor(self._model.widths.core + predictors.action_size(self._env), 3)

        def task(batch: Batch, features: Features) -> Tensor:
            action = predictors.actions_taken(self._env, batch.sequence)
            sign = tf.cast(tf.sign(batch.sequence.reward[1:]), tf.int32)
            log_probs = tf.nn.log_softmax(predict(head, features.core[:-1], action))
            return -tf.reduce_sum(log_probs * tf.one_hot(sign + 1, 3), -1)

        return head, task

    def _pixel_control(self) -> tuple[keras.Model, Task]:
        env = self._env
        if not self._images or env.continuous:
            raise InputError("auxiliary.pixel_control needs an image and discrete actions. Use 0.")
        leaf, size = self._images[0], 1 + math.prod(env.options)
        cells = math.prod(self._pooled(self._example(leaf, inputs.as_image)).shape[1:3])
        head = predictor(self._model.widths.core, cells * size)

        def task(batch: Batch, features: Features) -> Tensor:
            steps, time = batch.sequence, features.core.shape[0]
            frames = steps.observation[leaf.name("observation")][..., -1:]
            before, after = (inputs.as_image(leaf, rows_of(x)) for x in (frames[:-1], frames[1:]))
            change = tf.reduce_mean(self._pooled(tf.abs(after - before)), -1)
            outputs = tf.reshape(predict(head, features.core), [time, -1, cells, size])
            mask = steps.mask if steps.mask.shape.rank == 2 else steps.mask[:, :, None]
            q = DuelingValues(env, outputs[..., :1], outputs[..., 1:], mask)
            taken = q.of(steps.action["discrete"][:, :, None])
            change_t = tf.reshape(change, [time - 1, -1, cells])
            return pixel_control_loss(
                taken[:-1], q.of(q.best()), change_t, batch.continues, batch.trained
            )

        return head, task

    def _inverse_dynamics(self) -> tuple[keras.Model, Task]:
        # From the torso, as the core is told the previous action.
        head = predictors.inverse_model(self._env, self._model.widths.torso)
        loss = partial(predictors.inverse_loss, head, self._env)
        return head, lambda batch, features: loss(features.torso, batch.sequence)

    def _reconstruction(self) -> tuple[keras.Model, Task]:
        def drawn(leaf: Leaf, frame: Tensor) -> Tensor:
            if leaf in self._images:
                return inputs.flatten(self._pooled(inputs.as_image(leaf, frame)))
            return inputs.as_vector(leaf, frame)

        leaves = self._env.observations
        size = sum(self._example(leaf, drawn).shape[-1] for leaf in leaves)
        head = predictor(self._model.widths.core, size)

        def task(batch: Batch, features: Features) -> Tensor:
            seen, guess = batch.sequence.observation, predict(head, features.core[:-1])
            parts = [drawn(x, rows_of(seen[x.name("observation")][:-1, ..., -1:])) for x in leaves]
            wanted = tf.reshape(tf.concat(parts, -1), tf.shape(guess))
            return tf.reduce_mean(tf.square(guess - wanted), -1)

        return head, task

    def _pooled(self, image: Tensor) -> Tensor:
        window = [-(-side // self._settings.cells) for side in image.shape[1:3]]
        return tf.nn.avg_pool2d(image, window, window, "SAME")

    def _example(self, leaf: Leaf, convert: Callable[[Leaf, Tensor], Tensor]) -> Tensor:
        return convert(leaf, tf.zeros([1, *leaf.shape, 1], leaf.dtype))
