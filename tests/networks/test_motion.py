"""Stacked pictures that are read as their changes and their newest frame."""

import gymnasium as gym
import numpy as np
import pytest
import tensorflow as tf

from r2d2.config.environment import EnvSettings
from r2d2.data.batch import Steps
from r2d2.data.spaces import describe
from r2d2.networks.reader import Reader


def read(pictures, **changes):
    """`pictures` are `[time, batch, *shape, frames]`."""
    settings = EnvSettings(normalize_images=False, **changes)
    space = gym.spaces.Box(0, 255, pictures.shape[2:-1], np.uint8)
    spec = describe(space, gym.spaces.Discrete(2), settings, False, pictures.shape[-1])
    steps = Steps({"observation": tf.constant(pictures)}, *[None] * 9)
    (image,) = Reader(settings, spec, True)(steps).values()
    return image.numpy()


@pytest.mark.parametrize("frames", [2, 4])
@pytest.mark.parametrize("shape", [(24, 22), (24, 22, 3), (3, 24, 22), (7, 7, 3)])
def test_changes_come_first_and_weigh_more_than_the_newest_frame(shape, frames):
    pictures = np.random.default_rng(0).integers(256, size=(2, 3, *shape, frames), dtype=np.uint8)
    alone = [read(pictures[..., [age]]) for age in range(frames)]
    parts = [3 * (alone[age + 1] - alone[age]) for age in range(frames - 1)] + [alone[-1] / 3]
    numbers = 8 if shape == (7, 7, 3) else 1  # A small grid is read bit by bit.
    by_channel = [part.reshape(*part.shape[:3], -1, numbers) for part in parts]
    expected = np.stack(by_channel, -2).reshape(*alone[0].shape[:3], -1)
    np.testing.assert_allclose(read(pictures, motion_weight=9), expected, atol=1e-6)


def test_a_single_frame_is_read_as_it_is():
    pictures = np.random.default_rng(0).integers(256, size=(1, 2, 24, 22, 1), dtype=np.uint8)
    np.testing.assert_array_equal(read(pictures, motion_weight=9), read(pictures))
