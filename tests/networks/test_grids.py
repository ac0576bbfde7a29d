"""The torso for small grids."""

import keras
import numpy as np
import pytest

from r2d2.networks.torsos import pooled
from tests.helpers import toy
from tests.parts import pipeline


def pattern_at(row, column):
    grid = np.zeros((1, 12, 12, 2), np.float32)
    grid[0, row, column, 0] = grid[0, row + 1, column + 1, 1] = 1
    return grid


def test_one_branch_knows_a_pattern_anywhere_and_the_other_knows_its_place():
    keras.utils.set_random_seed(0)
    torso = pooled((12, 12, 2), norm=True)
    here, there = (torso(grid).numpy()[0] for grid in (pattern_at(3, 3), pattern_at(7, 6)))
    mirrored = torso(pattern_at(3, 3)[..., ::-1]).numpy()[0]
    np.testing.assert_allclose(here[:128], there[:128], atol=1e-5)
    assert np.abs(here - mirrored)[:128].max() > 0.01
    assert np.abs(here - there)[128:].max() > 0.01


@pytest.mark.parametrize(("torso", "compiled"), [("auto", False), ("conv", True)])
def test_a_cpu_does_not_compile_the_pooled_torso(torso, compiled):
    with pipeline(toy("Frames", network__torso=torso, learner__xla=None)) as parts:
        assert parts.step.stages.execution.xla == compiled
