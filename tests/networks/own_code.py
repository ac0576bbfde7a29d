"""Networks and agents as users write them, most with a mistake. Tests look for these lines."""

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops

import r2d2
from r2d2.agents.impala import Impala


def joined(inputs):
    return ops.concatenate([layers.Flatten()(x) for x in inputs.values()], -1)


def noisy(inputs):
    x = layers.BatchNormalization(momentum=0.5)(joined(inputs))
    return layers.Dense(8)(layers.Dropout(0.5)(x))


def misspelt(inputs):
    return layers.Dense(8)(inputs["distanse"])


def forgetful(inputs):
    return layers.Dense(8)(inputs["distance"])


def ragged(inputs):
    return layers.Reshape((2, 4))(layers.Dense(8)(joined(inputs)))


def mismatched(inputs):
    return layers.Add()([inputs["sign"], layers.Dense(8)(inputs["distance"])])


class Plain(r2d2.Network):
    def build(self):
        self.out = {name: layers.Dense(size) for name, size in self.heads.items()}

    def forward(self, inputs, previous, first, state):
        x = tf.concat(list(inputs.values()), -1)
        return {name: layer(x) for name, layer in self.out.items()}, state


class NoValue(Plain):
    def forward(self, inputs, previous, first, state):
        outputs, state = super().forward(inputs, previous, first, state)
        return {"policy": outputs["policy"]}, state


class WideValue(Plain):
    def forward(self, inputs, previous, first, state):
        outputs, state = super().forward(inputs, previous, first, state)
        return outputs | {"value": outputs["policy"]}, state


class NeverResets(Plain):
    state_size = 1

    def forward(self, inputs, previous, first, state):
        outputs, _ = super().forward(inputs, previous, first, state)
        seen = tf.tile(state, [first.shape[0], 1])
        return {name: x + seen for name, x in outputs.items()}, state


STRAY = keras.Variable(np.float32(2))


class Stray(Plain):
    def forward(self, inputs, previous, first, state):
        return super().forward({k: x * STRAY for k, x in inputs.items()}, previous, first, state)


class Greedy(Impala):
    def act(self, outputs, mask, noise):
        return super().act(outputs | {"policy": outputs["policy"] * outputs["value"]}, mask, noise)


class Family(Impala):
    """Each environment has a number of its own, and acting counts the steps of its episode."""

    def context(self, envs):
        return {"member": np.arange(envs)[:, None] + [0, 0.5]}

    def eval_context(self):
        return {"member": [7, 7]}

    def acting_state(self):
        return {"count": 1}

    def step(self, outputs, mask, noise, stream):
        action, extras = self.act(outputs, mask, noise)
        extras |= {"count": stream.state["count"][:, 0], "member": stream.context["member"]}
        return action, extras, {"count": stream.state["count"] + 1}


class Tally(r2d2.Term):
    def build(self):
        self.steps = tf.Variable(0.0, trainable=False)

    def loss(self, batch, forward):
        return r2d2.Addition(statistics=tf.reduce_sum(batch.trained))

    def absorb(self, statistics):
        self.steps.assign_add(statistics)

    def variables(self):
        return {"tally.steps": self.steps}


class Bandit(Impala):
    """Its context counts how often it was drawn."""

    drawn, seen = 0, []

    def context(self, envs):
        Bandit.drawn += 1
        return {"arm": np.full(envs, Bandit.drawn)}

    def signals(self):
        return ["costs.fuel"]

    def episodes_ended(self, outcomes):
        self.seen += outcomes
