import numpy as np
import pytest

from r2d2.monitor.ranking import estimate, rate_interval


def middle_half(scores):
    quarter = len(scores) // 4
    return np.mean(sorted(scores)[quarter : len(scores) - quarter])


@pytest.mark.parametrize("count", [1, 2, 5, 8, 30])
def test_the_estimate_matches_a_slow_bootstrap(count):
    random = np.random.default_rng(count)
    scores = random.exponential(size=count)
    mean, *ends = estimate(scores)
    again = [middle_half(random.choice(scores, count)) for _ in range(5000)]
    assert mean == pytest.approx(middle_half(scores))
    np.testing.assert_allclose(ends, np.percentile(again, [2.5, 97.5]), atol=0.1 * scores.std())


def test_a_rate_of_one_still_has_an_interval():
    assert rate_interval(1.0, 20) == pytest.approx([20 / (20 + 1.96**2), 1], abs=1e-4)
