import numpy as np
import pytest
from scipy import stats

from r2d2.monitor.ranking import estimate


@pytest.mark.parametrize("count", [2, 5, 8, 30])
def test_the_estimate_matches_scipys(count):
    scores = np.random.default_rng(count).exponential(size=count)
    mean, *ends = estimate(scores)
    interval = stats.bootstrap(
        [scores], lambda x, axis: stats.trim_mean(x, 0.25, axis), method="percentile", rng=0
    ).confidence_interval
    assert mean == pytest.approx(stats.trim_mean(scores, 0.25))
    np.testing.assert_allclose(ends, interval, atol=0.1 * scores.std())
