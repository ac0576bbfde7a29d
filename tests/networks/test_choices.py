"""Choices that lie end to end, against the same choices padded."""

from dataclasses import replace

import numpy as np
import tensorflow as tf

from r2d2.data.batch import Noise
from r2d2.data.codec import real_options
from r2d2.data.spec import EnvSpec, Leaf
from r2d2.networks.distributions import Distribution, DuelingValues
from r2d2.networks.inputs import allowed_options


def test_both_layouts_give_the_same():
    padded = EnvSpec((), (Leaf((), "discrete", (4,), "int64", (0,), (1, 1, 6, 2)),))
    random, real, results = np.random.default_rng(0), real_options(padded), []
    logits, gumbel = random.normal(size=(2, 9, *padded.options)).astype(np.float32)
    mask = real & (random.random(logits.shape) < 0.6)
    for env, laid in (
        (padded, np.asarray),
        (replace(padded, padded=False), lambda x: x[:, None, real]),
    ):
        flat, allowed = (
            tf.constant(laid(logits).reshape(9, -1)),
            allowed_options(env, {"mask": tf.constant(laid(mask))}),
        )
        policy, q = Distribution(env, flat, allowed), DuelingValues(env, flat, flat, allowed)
        action = policy.sample(Noise(laid(gumbel), None, None))
        chosen = action["discrete"]
        results.append([chosen, policy.log_prob(action), policy.entropy(), q.of(chosen), q.best()])
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
