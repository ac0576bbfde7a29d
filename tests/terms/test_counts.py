"""The bonus from counts of visits, against a dictionary of tiles."""

from collections import Counter

import gymnasium as gym
import numpy as np
import pytest

from tests.agents.real_batches import batch_of
from tests.helpers import toy
from tests.parts import pipeline


class Walk(gym.Env):
    """A walk on a line of five places, in any units, beside 60 bits of noise if it is `noisy`."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, unit=1.0, origin=0.0, noisy=False):
        self._unit, self._origin, self._bits = unit, origin, 60 * noisy
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (5 + self._bits,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._place = self._steps = 0
        return self._seen(), {}

    def step(self, action):
        self._place = np.clip(self._place + (1 if self.np_random.random() < 0.3 else -1), 0, 4)
        self._steps += 1
        return self._seen(), 0.0, False, self._steps == 9, {}

    def _seen(self):
        flags = np.r_[np.eye(5)[self._place], self.np_random.integers(2, size=self._bits)]
        return (self._origin + self._unit * flags).astype(np.float32)


def walk(agent="impala", **kwargs):
    own = {"env.id": f"{__name__}:Walk", "env.kwargs": kwargs, "curiosity.kind": "counts"}
    own |= {"curiosity.centred": False, "curiosity.scale": 0.01}
    return toy("Counting", agent__name=agent) | own


def train(parts, updates):
    """Gives the segments of each batch."""
    batches = []
    for _ in range(updates):
        while not parts.learner.feed.next(0).staged:
            pass
        batches.append(parts.stager.latest)
        parts.step()
    return batches


@pytest.mark.slow
@pytest.mark.parametrize(("unit", "origin"), [(1, 0), (2**-20, 0), (4, 30_000)])
def test_the_bonus_is_the_sum_of_one_over_each_tiles_count_in_any_units(unit, origin):
    with pipeline(walk(unit=unit, origin=origin)) as parts:
        term, lead = parts.state.terms["curiosity"], parts.stager.spec.lead
        term.differences.assign([[1e9] * 5, [1e9 * unit**2] * 5])
        batches = train(parts, 6)
        segments, batch = batch_of(parts)
        bonus = term.reward(batch).numpy()

    def tiles(observation):
        return [(n, *observation[numbers]) for n, numbers in enumerate(term.read.T)]

    counts = Counter()
    for own in (mixed.segments for mixed in batches):
        for seen in own["observation"][:, lead + 1 :].reshape(-1, 5):
            counts.update(tiles(seen))
    rows = zip(segments["observation"][:, lead:], segments["first"][:, lead:], strict=True)
    for column, (observations, firsts) in enumerate(rows):
        visited = set()
        for t, (seen, first) in enumerate(zip(observations, firsts, strict=True)):
            visited = set() if first else visited
            rarity = sum(1 / (1 + counts[tile]) for tile in tiles(seen)) * 5 / term.read.size
            if t:
                expected = rarity * (seen.argmax() not in visited)
                assert bonus[t - 1, column] == pytest.approx(expected, 1e-4)
            visited.add(seen.argmax())
    assert 0 == bonus.min() < bonus.max()


def test_a_step_counts_once_however_often_it_is_replayed():
    settings = walk("r2d2") | {"replay.ratio": 50, "sequence.stride": 3, "replay.alpha": 0}
    with pipeline(settings) as parts:
        batches, term = train(parts, 30), parts.state.terms["curiosity"]
        counted = term.counts.numpy().sum() / term.read.shape[1]
    segments = {key for mixed in batches for key in mixed.keys}
    assert len(segments) < 60 and counted == pytest.approx(3 * len(segments))


def test_noise_soon_pays_little_and_hides_no_rare_place():
    with pipeline(walk(noisy=True) | {"learner.batch_size": 64, "actors.envs": 64}) as parts:
        train(parts, 40)
        batch = batch_of(parts)[1]
        bonus = parts.state.terms["curiosity"].reward(batch).numpy()
    place = batch.sequence.observation["observation"].numpy()[1:, :, :5, 0].argmax(-1)
    assert bonus[place == 0].max() < 0.025 < bonus[place == 4].min()
