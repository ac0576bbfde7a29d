import itertools
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from r2d2.data.segment import concatenate
from r2d2.replay.store import ReplayBuffer, blocks_needed, bytes_needed
from tests.parts import random_segments, segment_spec


def some(spec, streams, rounds):
    return concatenate(list(itertools.islice(random_segments(spec, streams), rounds)))


@given(
    st.integers(0, 5),
    st.integers(1, 7),
    st.integers(1, 7),
    st.booleans(),
    st.integers(1, 60),
    st.data(),
)
def test_segments_come_back_whole_in_any_order_of_arrival(
    burn_in, length, stride, image, room, data
):
    spec = segment_spec(burn_in, length, min(stride, length), image, 4 if image else 1)
    segments = some(spec, 3, 8)
    order = np.array(data.draw(st.permutations(range(24))))
    replay = ReplayBuffer(spec, blocks_needed(spec, room, 1), 1.0, 0)
    for chunk in order.reshape(6, 4):
        replay.add({name: values[chunk] for name, values in segments.items()})
        sample = replay.sample(30, 1.0)
        for name, values in segments.items():
            np.testing.assert_array_equal(sample.segments[name], values[order[sample.keys]], name)


@pytest.mark.parametrize("shuffled", [False, True])
def test_each_row_is_stored_once_however_segments_overlap(shuffled):
    spec = segment_spec(40, 80, 40, image=True, frame_stack=4)
    segments, blocks = some(spec, 2, 150), blocks_needed(spec, 300 * 40, 3)
    if shuffled:
        order = np.random.default_rng(0).permutation(300)
        segments = {name: values[order] for name, values in segments.items()}
    tracemalloc.start()
    replay = ReplayBuffer(spec, blocks, 1.0, 0)
    replay.add(segments)
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    row = sum(field.nbytes for field in spec.row_fields().values())
    assert len(replay) == 300
    assert used < 1.25 * row * 300 * 40  # Whole segments would take 3.1 times as much.
    assert used == pytest.approx(bytes_needed(spec, blocks, 36), rel=0.15)


def test_frequencies_and_weights_follow_the_formula_after_millions_of_updates():
    spec, random = segment_spec(0, 1, 1), np.random.default_rng(0)
    replay = ReplayBuffer(spec, 5000, 0.7, 0)
    keys = replay.add(some(spec, 100, 20))  # Most slots stay empty.
    for _ in range(1000):
        replay.update(keys, 10.0 ** random.uniform(-9, 12, 2000))
    priorities = np.r_[random.uniform(0.5, 4, 8), np.zeros(1992)]
    replay.update(keys, priorities)
    replay.update(keys[:3], np.array([np.nan, np.inf, np.nan]))
    chances = np.maximum(priorities, 1e-6) ** 0.7
    chances /= chances.sum()
    sample = replay.sample(100_000, 0.6)
    counts = np.bincount(sample.keys, minlength=2000)
    assert len(counts) == 2000
    np.testing.assert_allclose(counts[:8] / 100_000, chances[:8], rtol=0.04)
    assert counts[8:].sum() / 100_000 == pytest.approx(chances[8:].sum(), rel=0.15)
    weights = (2000 * chances[sample.keys]) ** -0.6
    np.testing.assert_allclose(sample.weights, weights / weights.max(), rtol=1e-5)


@pytest.mark.parametrize("draws", [2, 6])
def test_the_newest_of_some_draws_follows_the_formula_after_the_buffer_wraps(draws):
    spec = segment_spec(0, 1, 1)
    replay, source = ReplayBuffer(spec, 12, 1.0, 0), random_segments(spec, 1)
    added = np.concatenate([replay.add(next(source), np.ones(1)) for _ in range(29)])
    keys = added[-len(replay) :]
    priorities = np.random.default_rng(0).uniform(1, 3, len(keys))
    replay.update(keys, priorities)
    sample = replay.sample(50_000, 1.0, draws)
    none_newer = (priorities.cumsum() / priorities.sum()) ** draws
    places = sample.keys - keys[0]
    assert keys[0] > 0
    shares = np.bincount(places, minlength=len(keys)) / 50_000
    np.testing.assert_allclose(shares, np.diff(none_newer, prepend=0), atol=0.01)
    np.testing.assert_allclose(sample.weights, priorities[places].min() / priorities[places], 1e-5)


def test_a_late_priority_does_not_land_on_the_slots_next_owner():
    spec = segment_spec(0, 2, 2)
    replay, source = ReplayBuffer(spec, 12, 1.0, 0), random_segments(spec, 1)
    old = np.concatenate([replay.add(next(source), np.ones(1)) for _ in range(5)])
    new = np.concatenate([replay.add(next(source), np.ones(1)) for _ in range(24)])
    replay.update(old, np.full(5, 1e9))
    sample = replay.sample(500, 1.0)
    assert set(sample.keys) == set(new[-len(replay) :]) and (sample.weights == 1).all()
