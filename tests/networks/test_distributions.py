import numpy as np
import tensorflow as tf
from gymnasium import spaces
from scipy import special, stats

from r2d2.config.environment import EnvSettings
from r2d2.data.batch import Noise
from r2d2.data.spaces import describe
from r2d2.networks.distributions import Distribution, DuelingValues, QuadraticValues
from r2d2.networks.inputs import allowed_options
from r2d2.networks.normalizer import Normalizer

ACTIONS = spaces.Tuple([spaces.MultiDiscrete([2, 3]), spaces.Box(-1, 1, (1,))])
ENV = describe(spaces.Discrete(2), ACTIONS, EnvSettings())


def test_samples_log_probabilities_and_entropy():
    random, count = np.random.default_rng(0), 20_000
    outputs = np.tile(np.float32([0.3, -0.2, 9, 1, 9, 0, 0.4, 0.1]), (count, 1))
    mask = allowed_options(ENV, {"mask": tf.constant([[False, False, False], [True, False, True]])})
    policy = Distribution(ENV, tf.constant(outputs), mask)
    noise = random.gumbel(size=(count, 2, 3)), random.normal(size=(count, 1)), 0
    action = policy.sample(Noise(*map(np.float32, noise)))
    (first, second), pushed = action["discrete"].numpy().T, action["continuous"].numpy()[:, 0]

    one, two = special.softmax([0.3, -0.2]), special.softmax([1, -np.inf, 0])
    normal = stats.norm(0.4, np.exp(policy.log_std[0, 0]))
    np.testing.assert_allclose(np.bincount(first) / count, one, atol=0.01)
    np.testing.assert_allclose(np.bincount(second) / count, two, atol=0.01)
    assert stats.kstest(pushed, normal.cdf).pvalue > 0.01
    expected = np.log(one[first] * two[second]) + normal.logpdf(pushed)
    np.testing.assert_allclose(policy.log_prob(action), expected, atol=1e-5)
    entropy = stats.entropy(one) + stats.entropy(two) + normal.entropy()
    np.testing.assert_allclose(policy.entropy(), entropy, rtol=1e-5)


def test_only_a_mean_past_its_bounds_overshoots():
    outputs = np.zeros((3, 8), np.float32)
    outputs[:, 6] = -3, 0.9, 1.5
    policy = Distribution(ENV, tf.constant(outputs), allowed_options(ENV, {}))
    np.testing.assert_allclose(policy.overshoot(), [4, 0, 0.25])


def test_the_best_action_for_a_target_is_an_allowed_one():
    mask = tf.constant([[[True, True, False], [True, False, True]]])
    values = DuelingValues(ENV, tf.constant([[5.0]]), tf.constant([[1.0, 3, 99, 0, 6, 3]]), mask)
    assert values.best().numpy().tolist() == [[1, 2]]
    np.testing.assert_allclose(values.of(values.best()), [5 + (3 - 2) + (3 - 3)], atol=1e-6)


def test_the_normalizer_has_the_statistics_of_all_valid_rows():
    random, normalizer = np.random.default_rng(0), Normalizer(2)
    rows = (random.normal([100, -3], [5, 0.1], (6, 50, 2)) + np.arange(6)[:, None, None]).astype(
        "f"
    )
    valid = random.random((6, 50)) < 0.8
    for pair in range(0, 6, 2):  # Two ranks at a time.
        both = [normalizer.moments(rows[i], np.float32(valid[i])) for i in (pair, pair + 1)]
        normalizer.update(tf.nest.map_structure(tf.add, *both))
    np.testing.assert_allclose(normalizer.mean, rows[valid].mean(0), rtol=1e-4)
    np.testing.assert_allclose(normalizer.variance, rows[valid].var(0), rtol=1e-3)


def test_the_best_action_of_a_parabola_keeps_to_any_bounds():
    bounds = np.float32([[-2, 3, -np.inf, -np.inf], [2, np.inf, -3, np.inf]])
    env = describe(spaces.Discrete(2), spaces.Box(*bounds), EnvSettings())
    raw = np.float32([[-50] * 4, [50] * 4])
    best = QuadraticValues(env, raw[:, :1], tf.constant(raw), tf.zeros([2, 10])).best
    # In our units, a single bound is one away from 0.
    np.testing.assert_allclose(best, [[-1, -1, -49, -50], [1, 49, 1, 50]])
