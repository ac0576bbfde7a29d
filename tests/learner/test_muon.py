import keras
import numpy as np
import pytest
import tensorflow as tf

from r2d2.learner.optimizers import Muon


def by_singular_values(x):
    left, sizes, right = np.linalg.svd(x.astype(float), full_matrices=False)
    sizes /= np.linalg.norm(sizes) + 1e-7
    for _ in range(5):
        sizes = 3.4445 * sizes - 4.775 * sizes**3 + 2.0315 * sizes**5
    return left * sizes @ right


@pytest.fixture
def allow_tf32():
    before = tf.config.experimental.tensor_float_32_execution_enabled()
    yield tf.config.experimental.enable_tensor_float_32_execution
    tf.config.experimental.enable_tensor_float_32_execution(before)


def gradient_of(shape, rank):
    random = np.random.default_rng(0)
    return np.float32(random.normal(size=(shape[0], rank)) @ random.normal(size=(rank, shape[1])))


@pytest.mark.parametrize("shape", [(600, 64), (32, 128), (64, 1), (64, 64)])
@pytest.mark.parametrize("rank", [0, 1, 8, 100])
def test_the_step_has_the_singular_values_of_the_papers_polynomial(shape, rank, allow_tf32):
    allow_tf32(False)
    gradient = gradient_of(shape, rank)
    expected = by_singular_values(gradient)
    found = Muon().zeropower_via_newtonschulz5(tf.constant(gradient), 5)
    assert np.linalg.norm(found - expected) <= 2e-3 * np.linalg.norm(expected)


def test_tf32_gets_the_way_that_bears_its_rounding(allow_tf32):
    gradient = tf.constant(gradient_of((600, 64), 1))
    plain = keras.optimizers.Muon().zeropower_via_newtonschulz5(gradient, 5)
    for allowed in True, False:
        allow_tf32(allowed)
        assert np.array_equal(Muon().zeropower_via_newtonschulz5(gradient, 5), plain) == allowed
