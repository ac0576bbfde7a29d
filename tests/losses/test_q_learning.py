import numpy as np
import tensorflow as tf

from r2d2.losses.statistics import explained_variance, priority
from r2d2.networks.value_head import Rescaled
from tests.losses.reference import h, h_inverse


def test_value_rescaling_and_its_inverse():
    rescale, unscale = Rescaled().output, Rescaled().value
    x = np.array([-5000, -3, -0.01, 0, 0.001, 1, 80, 1e5], np.float32)
    np.testing.assert_allclose(rescale(x), h(x.astype(float)), rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(unscale(x / 100), h_inverse(x / 100), rtol=1e-5, atol=1e-6)


def test_a_priority_blends_the_largest_and_the_mean_of_trained_errors():
    error, trained = (
        tf.constant([[1.0, 5], [-3, 5], [99, 5]]),
        tf.constant([[1.0, 0], [1, 0], [0, 0]]),
    )
    np.testing.assert_allclose(priority(error, trained, 0.9), [0.9 * 3 + 0.1 * 2, 0], rtol=1e-6)


def test_explained_variance():
    target, trained = tf.constant([[0.0], [2], [50]]), tf.constant([[1.0], [1], [0]])
    assert abs(explained_variance(target / 2, target, trained) - 0.75) < 1e-6
