import numpy as np
import pytest
import tensorflow as tf

from r2d2.networks.torsos import _max_of_windows


@pytest.mark.parametrize("sides", [(1, 2), (5, 6), (8, 7), (21, 42)])
def test_pooling_that_repeats_on_a_gpu_is_tensorflows_own(sides):
    images = tf.constant(np.random.default_rng(0).normal(-3, 1, (2, *sides, 3)), tf.float32)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(images)
        ours, theirs = _max_of_windows(images), tf.nn.max_pool2d(images, 3, 2, "SAME")
    np.testing.assert_array_equal(ours, theirs)
    np.testing.assert_array_equal(tape.gradient(ours, images), tape.gradient(theirs, images))
