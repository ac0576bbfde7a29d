"""The real queue, mixer, staging area and threads, fed by a made-up source."""

import time

import numpy as np
import pytest

from r2d2.config.load import load_config
from r2d2.pipeline.feed import Feed, ThreadedFeed
from r2d2.pipeline.mixer import DEMO, FRESH, REPLAY, Mixed, Mixer, Recipe, Stores
from r2d2.pipeline.queue import SegmentQueue
from r2d2.pipeline.rollout import Rollout
from r2d2.pipeline.stage import Stager
from r2d2.replay.store import ReplayBuffer
from tests.helpers import toy
from tests.parts import random_segments, segment_spec
from tests.processes import wait_until

SPEC = segment_spec()


class Source:
    def __init__(self, delay=0.0, fail_at=None):
        self.segments, self.given = random_segments(SPEC, 8), 0
        self.delay, self.fail_at = delay, fail_at

    def next_rollout(self, timeout):
        time.sleep(self.delay)
        self.given += 1
        if self.given == self.fail_at:
            raise KeyError("the first error")
        return Rollout(next(self.segments), [], [], {})


@pytest.fixture
def start():
    feeds = []

    def start(source, stores=None, prefetch=2, **settings):
        config = load_config(toy("Counting", agent__name="r2d2", **settings))
        recipe = Recipe(config.mix, config.replay, config.demos)
        mixer, stager = Mixer(recipe, SPEC, 8, stores or Stores(), 0), Stager(SPEC, 8, "CPU:1")
        queue = SegmentQueue(SPEC, "fifo", 8, 0, 0)
        feeds.append(ThreadedFeed(source, queue, mixer, stager, lambda: 0, print))
        feeds[-1].start(prefetch)
        return feeds[-1], stager

    yield start
    for feed in feeds:
        feed.close()
        assert not any(thread.is_alive() for thread in feed._threads)


def batches(feed, stager, count):
    steps = 0
    while count:
        info = feed.next(30)
        steps += info.env_steps
        if info.staged:
            count -= 1
            parts = stager.unstage()
            assert all(part.device.endswith("CPU:1") for part in parts)
            yield stager.packing.unpack_on_device(parts) | {"key": info.keys}, steps


def test_without_threads_a_batch_is_only_made_on_request_and_a_wait_ends():
    config, source = load_config(toy("Counting")), Source()
    mixer = Mixer(Recipe(config.mix, config.replay, config.demos), SPEC, 8, Stores(), 0)
    feed = Feed(
        source, SegmentQueue(SPEC, "fifo", 24, 0, 0), mixer, Stager(SPEC, 8, "CPU:1"), int, print
    )
    source.in_process = False
    for made in range(3):
        assert source.given == made and feed.next(30).staged
    source.next_rollout = lambda timeout: None
    assert feed.next(0.01) is None


def test_a_full_pipeline_holds_the_actors_back(start):
    source = Source()
    feed, stager = start(source, mix__fresh=1)
    wait_until(lambda: source.given >= 4, 30)
    time.sleep(0.3)
    assert source.given == 4  # Two staged, one queued, and one in the reader's hand.
    expected = random_segments(SPEC, 8)
    for tensors, _ in batches(feed, stager, 6):
        segments = next(expected)
        rows = segments["observation"].swapaxes(0, 1)
        np.testing.assert_array_equal(tensors["burn_in/observation"], rows[:3])
        np.testing.assert_array_equal(tensors["sequence/observation"], rows[2:])


def test_a_threads_error_reaches_the_learner(start):
    feed, stager = start(Source(fail_at=3), mix__fresh=1)
    with pytest.raises(KeyError, match="the first error"):
        list(batches(feed, stager, 10))


def test_the_replay_ratio_and_the_minimum_fill_hold_at_any_speed(start):
    runs = []
    for actor_delay, learner_delay in (0.01, 0), (0, 0.01):
        stores = Stores(ReplayBuffer(SPEC, 500, 0.9, 0), min_fill=100)
        feed, stager = start(Source(actor_delay), stores, replay__ratio=5)
        runs.append([])
        for _, steps in batches(feed, stager, 51):
            time.sleep(learner_delay)
            runs[-1].append(steps)
    assert runs[0] == runs[1] and runs[0][0] >= 100
    assert 50 * 8 * SPEC.length / (runs[0][-1] - runs[0][0]) == pytest.approx(5, rel=0.06)


def test_shares_and_priorities_keep_to_their_segments_through_prefetch_and_wrap_around(start):
    demos, shown = ReplayBuffer(SPEC, 200, 1.0, 0), random_segments(SPEC, 8, seed=1)
    next(shown)  # Its states are those of the padding: all zero.
    demos.add(next(shown))
    stores = Stores(ReplayBuffer(SPEC, 64, 1.0, 0), 24, demos)
    feed, stager = start(
        Source(), stores, replay__alpha=1, mix__fresh=0.5, demos__ratio=0.25, demos__path="."
    )
    sources = []
    for tensors, _ in batches(feed, stager, 200):
        sources += tensors["source"].numpy().tolist()
        # A priority that tells which segment it was meant for.
        feed.mixer.update(
            tensors["key"], tensors["source"].numpy(), tensors["state"].numpy()[:, 0] / 2
        )
    feed.close()
    shares = np.bincount(sources) / len(sources)
    np.testing.assert_allclose(shares[[FRESH, REPLAY, DEMO]], [0.375, 0.375, 0.25], atol=0.03)
    for store in stores.replay, demos:
        sample = store.sample(400, 1.0)
        priorities = store._tree.get(sample.keys % store._capacity)
        updated = priorities != 1
        assert updated.any()
        np.testing.assert_allclose(priorities[updated], sample.segments["state"][updated, 0] / 2)
    assert stores.replay.full


@pytest.mark.parametrize("kind", ["fifo", "shuffle"])
def test_a_queue_loses_nothing_and_only_the_shuffle_one_reorders(kind):
    queue, segments = SegmentQueue(SPEC, kind, 32, 0, 1), next(random_segments(SPEC, 32))
    queue.put(segments)
    taken = queue.take(32)
    assert sorted(taken["stream"]) == list(range(32))
    assert (taken["stream"].tolist() == list(range(32))) == (kind == "fifo")
    np.testing.assert_array_equal(taken["observation"], segments["observation"][taken["stream"]])


def test_each_device_has_a_staging_area_of_its_own():
    stagers, source = [Stager(SPEC, 8, f"CPU:{i}") for i in (0, 1)], random_segments(SPEC, 8)
    staged = [next(source) for _ in stagers]
    for stager, segments in zip(stagers, staged, strict=True):
        stager.stage(Mixed.of(segments))
    for stager, segments in reversed(list(zip(stagers, staged, strict=True))):
        parts = stager.unstage()
        assert all(part.device.endswith(stager.device) for part in parts)
        state = stager.packing.unpack_on_device(parts)["state"]
        np.testing.assert_array_equal(state, segments["state"])
