"""Batches from the real pipeline, and a network's outputs on them in float64."""

import numpy as np

from tests.parts import batch_from


def batch_of(parts):
    actors = parts.learner.actors
    segments = [actors.next_rollout(0) for _ in range(2)][-1].segments
    return segments, batch_from(parts, segments)


def outputs_of(model, batch):
    outputs, _ = model.unroll(batch.sequence, model.burn_in(batch))
    return {name: output.numpy().astype(float) for name, output in outputs.items()}


def taken(values, action):
    return np.take_along_axis(values, action, -1)[..., 0]


def assert_close_on_steps(ours, expected, batch):
    steps = batch.trained.numpy() > 0
    np.testing.assert_allclose(np.array(ours)[steps], expected[steps], rtol=1e-3, atol=2e-4)
