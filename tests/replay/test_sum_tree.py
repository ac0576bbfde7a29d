import numpy as np
import pytest

from r2d2.replay.sum_tree import SumTree


@pytest.mark.parametrize("size", [1, 31, 32, 33, 1500])
def test_it_finds_what_a_search_of_the_cumulative_sum_finds(size):
    random, tree = np.random.default_rng(size), SumTree(size)
    weights = random.random(size) * (random.random(size) < 0.5)
    weights[size // 2] = 1
    tree.set(np.arange(size), weights)
    fractions = random.random(500)
    expected = np.searchsorted(weights.cumsum(), fractions * weights.sum(), "right")
    np.testing.assert_array_equal(tree.find(fractions), expected)
    assert weights[tree.find(np.array([0, np.nextafter(1, 0), 1]))].all()
