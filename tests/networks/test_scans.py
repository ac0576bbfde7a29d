"""The fast recurrences, against loops over their steps."""

import numpy as np
import pytest
import tensorflow as tf

from r2d2.networks import scans
from r2d2.networks.cores import GRU, LSTM, unrolling


@pytest.mark.parametrize("time", [1, 2, 7, 16, 21])
def test_the_linear_scan(time):
    kept, added = np.random.default_rng(time).random((2, time, 3, 2), np.float32)
    expected, x = [], 0
    for t in range(time):
        expected.append(x := added[t] + kept[t] * x)
    np.testing.assert_allclose(scans.linear(*map(tf.constant, (kept, added))), expected, 1e-5)


@pytest.mark.parametrize(("kind", "unrolled"), [(LSTM, False), (LSTM, True), (GRU, True)])
def test_a_sequences_gradient_is_that_of_its_steps(kind, unrolled):
    random, core = np.random.default_rng(0), kind(5)
    inputs, state = (
        tf.constant(random.normal(size=x), tf.float32) for x in [(7, 3, 4), (3, core.state_size)]
    )
    first = tf.constant(random.random((7, 3)) < 0.3)
    core(inputs[0], first[:1], state)

    def gradients(spans):
        with tf.GradientTape() as tape, unrolling(unrolled):
            tape.watch([inputs, state])
            total, now = 0, state
            for span in spans:
                outputs, now = core(tf.reshape(inputs[span], [-1, 4]), first[span], now)
                total += tf.reduce_sum(tf.sin(outputs))
            total += tf.reduce_sum(now * now)
        return tape.gradient(total, [inputs, state, *(weight.value for weight in core.weights)])

    one_by_one = gradients([slice(t, t + 1) for t in range(7)])
    for ours, expected in zip(gradients([slice(7)]), one_by_one, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
