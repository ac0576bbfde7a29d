import dataclasses

import numpy as np
import pytest
import tensorflow as tf

from r2d2.config.environment import EnvSettings
from r2d2.pipeline.split import split, to_batch
from tests.parts import random_segments, segment_spec


@pytest.mark.parametrize(("image", "count"), [(True, 4), (True, 2), (False, 4)])
def test_frames_are_stacked_within_their_episode(image, count):
    spec = segment_spec(3, 6, 6, image, count)
    source = random_segments(spec, 5)
    segments = [next(source), next(source)][-1]
    segments["first"] = np.random.default_rng(0).random(segments["first"].shape) < 0.25
    batch = to_batch(
        {k: tf.constant(x) for k, x in split(segments, spec).items()}, spec, EnvSettings()
    )
    stacked = np.concatenate(
        [x.observation["observation"] for x in (batch.burn_in, batch.sequence)]
    )
    for stream, frames in enumerate(segments["observation"]):
        recent = []
        for row, frame in enumerate(frames):
            recent = [0 * frame] * count if segments["first"][stream, row] else recent
            recent = [*recent, frame][-count:]
            if row >= spec.history:
                np.testing.assert_array_equal(
                    stacked[row - spec.history, stream], np.stack(recent, -1)
                )


def test_smoothing_spreads_rewards_within_their_episode_and_keeps_their_sum():
    spec = dataclasses.replace(segment_spec(0, 7, 7), reward_smoothing=3)
    segments = {name: field.zeros(1) for name, field in spec.fields().items()}
    segments["reward"][0] = [9, 9, 0, 3, 0, 0, 6, 0, 3, 0]
    segments["first"][0, [2, 7]] = segments["last"][0, 6] = True
    segments["terminal"][0, [3, 6]] = True  # A lost life, and the episode's end.
    batch = to_batch(
        {k: tf.constant(x) for k, x in split(segments, spec).items()}, spec, EnvSettings()
    )
    np.testing.assert_allclose(batch.reward[:, 0], [1, 1, 1, 6, 0, 1, 1], rtol=1e-6)
