"""Small networks that predict from features, for curiosity and the auxiliary losses."""

import keras
import tensorflow as tf

from r2d2.data.batch import Steps, Tensor
from r2d2.data.spec import EnvSpec
from r2d2.networks.distributions import Distribution
from r2d2.networks.inputs import action_features, allowed_options, rows_of

_HIDDEN = 128


def predictor(inputs: int, outputs: int) -> keras.Model:
    hidden = keras.layers.Dense(_HIDDEN, activation="relu")
    return keras.Sequential([keras.Input([inputs]), hidden, keras.layers.Dense(outputs)])


def predict(network: keras.Model, *parts: Tensor) -> Tensor:
    """`[time, batch, features]` in and out."""
    outputs = network(rows_of(tf.concat(parts, -1)))
    return tf.reshape(outputs, [parts[0].shape[0], -1, outputs.shape[-1]])


def action_size(env: EnvSpec) -> int:
    return env.options[0] * env.options[1] + env.continuous


def actions_taken(env: EnvSpec, steps: Steps) -> Tensor:
    """`float32[T, batch, action_size]`."""
    action = {name: rows_of(values[:-1]) for name, values in steps.action.items()}
    features = action_features(env, action, rows_of(steps.last[:-1]))
    return tf.reshape(features, [steps.last.shape[0] - 1, -1, action_size(env)])


def inverse_model(env: EnvSpec, features: int) -> keras.Model:
    return predictor(2 * features, Distribution.size(env))


def inverse_loss(network: keras.Model, env: EnvSpec, features: Tensor, steps: Steps) -> Tensor:
    """How surprising each action is, given the features before and after it. `[T, batch]`."""
    outputs = predict(network, features[:-1], features[1:])
    action = {name: values[:-1] for name, values in steps.action.items()}
    return -Distribution(env, outputs, allowed_options(env, {})).log_prob(action)
