"""The rate follows how far the policy is from the one that acted."""

import numpy as np
import pytest
from scipy.special import log_softmax

from r2d2.pipeline.mixer import REPLAY, Mixed
from tests.agents.real_batches import batch_of, outputs_of, taken
from tests.helpers import raw_toy
from tests.parts import pipeline, shake

RATE, TARGET = 0.01, 0.01


def test_it_slows_by_the_divergence_of_fresh_steps_and_recovers():
    settings = raw_toy("Counting", network__core="none", learner__epochs=1, learner__minibatches=1)
    settings["agent.normalize_values"] = False  # It would move weights too.
    optimizer = {"name": "sgd", "learning_rate": RATE, "target_kl": TARGET, "clip_norm": 1e-2}
    with pipeline(settings | {f"optimizer.{k}": x for k, x in optimizer.items()}) as parts:
        state, (segments, batch) = parts.state, batch_of(parts)
        pace, fresh, as_acted = state.terms["pace"], Mixed.of(segments), state.save()

        def step(mixed):
            """The length of the step, and the share after it."""
            before = [weight.numpy() for weight in state.optimizers.weights]
            parts.stager.stage(mixed)
            parts.step()
            moves = [
                x.numpy() - old for x, old in zip(state.optimizers.weights, before, strict=True)
            ]
            return np.sqrt(sum((x**2).sum() for x in moves)), float(pace.share)

        shake(state, 0.1)
        steps, logits = batch.sequence, outputs_of(state.agent.model, batch)["policy"]
        log_prob = taken(log_softmax(logits, -1), steps.action["discrete"].numpy())
        ratio = np.exp(log_prob - steps.extras["log_prob"].numpy())[:-1][batch.trained.numpy() > 0]
        excess = (ratio - 1 - np.log(ratio)).mean() / (TARGET * np.log2(logits.shape[-1])) - 1
        assert excess > 0
        assert step(fresh)[1] == pytest.approx(np.exp(-min(excess, 3) / 80), rel=1e-4)

        pace.share.assign(0.5)
        length, share = step(fresh._replace(sources=np.full_like(fresh.sources, REPLAY)))
        assert length == pytest.approx(0.5 * RATE * 1e-2, rel=0.05) and share == 0.5
        pace.share.assign(0.1)
        assert step(fresh)[1] == pytest.approx(0.1)

        state.restore(as_acted | {"pace.share": np.float32(0.5)})
        assert step(fresh)[1] == pytest.approx(0.5 * np.exp(1 / 80), rel=1e-4)
