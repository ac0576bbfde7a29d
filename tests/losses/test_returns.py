import numpy as np
import pytest
import tensorflow as tf

from r2d2.losses.returns import n_step_returns, vtrace
from tests.losses.reference import episodes_at_random, slow_lambda, slow_n_step, slow_vtrace


def f32(*arrays):
    return [tf.constant(array, tf.float32) for array in arrays]


@pytest.mark.parametrize("length", [1, 2, 7, 20, 33])
@pytest.mark.parametrize(("rho", "c", "decay"), [(1, 1, 1), (2, 0.7, 0.9)])
def test_vtrace_matches_the_papers_sum(length, rho, c, decay):
    random = np.random.default_rng(length)
    last, terminal = episodes_at_random(random, length, 24)
    value, (reward, log_ratio) = random.normal(size=last.shape), random.normal(size=(2, length, 24))
    inputs = f32(value, reward, 0.9 * ~terminal[1:], ~last[:-1], log_ratio)
    target, advantage = vtrace(*inputs, rho, c, decay)
    expected = slow_vtrace(value, reward, last, terminal, np.exp(log_ratio), 0.9, rho, c, decay)
    np.testing.assert_allclose(target, expected[0], atol=1e-4)
    np.testing.assert_allclose(advantage, expected[1], atol=1e-4)


@pytest.mark.parametrize(("length", "n"), [(1, 3), (5, 1), (12, 5), (4, 9)])
def test_n_step_returns_stop_at_ends(length, n):
    random = np.random.default_rng(n)
    last, terminal = episodes_at_random(random, length, 24)
    value, reward = random.normal(size=last.shape), random.normal(size=(length, 24))
    returns = n_step_returns(*f32(value[1:], reward, 0.9 * ~terminal[1:], ~last[:-1]), n)
    expected = slow_n_step(value, reward, last, terminal, 0.9, n)
    np.testing.assert_allclose(returns[~last[:-1]], expected[~last[:-1]], atol=1e-5)


@pytest.mark.parametrize(("length", "n"), [(1, None), (12, None), (12, 5), (4, 9)])
def test_lambda_returns_are_a_weighted_mean_of_n_step_returns(length, n):
    random = np.random.default_rng(length)
    last, terminal = episodes_at_random(random, length, 24)
    value, reward = random.normal(size=last.shape), random.normal(size=(length, 24))
    returns = n_step_returns(*f32(value[1:], reward, 0.9 * ~terminal[1:], ~last[:-1]), n, 0.7)
    expected = slow_lambda(value, reward, last, terminal, 0.9, 0.7, n or length)
    np.testing.assert_allclose(returns[~last[:-1]], expected[~last[:-1]], atol=1e-5)


def test_shapes_that_would_broadcast_are_refused():
    with pytest.raises(ValueError, match="incompatible"):
        n_step_returns(tf.ones([3, 2]), tf.ones([3, 1]), tf.ones([3, 2]), tf.ones([3, 2]), 2)
