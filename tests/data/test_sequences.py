"""Sequence spaces: padded, read as sets, and stored in episode files."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from gymnasium.spaces import Box, Dict, Discrete, Sequence, Text, Tuple

import r2d2
from r2d2.config.environment import EnvSettings
from r2d2.config.load import load_config
from r2d2.data.codec import BadValue, encode_observations
from r2d2.data.datasets import read_episodes
from r2d2.data.spaces import describe
from r2d2.envs.choose import make_streams
from r2d2.pipeline.mixer import Mixed
from r2d2.tools.record import record_of
from tests.agents.real_batches import batch_of
from tests.helpers import ROOT, toy
from tests.parts import batch_from, pipeline, shake

PANTRY = toy("", env__id=f"{ROOT}/examples/pantry.py:Pantry", env__critic_keys=["urgent"])
ITEM = Tuple([Box(-1, 1, (2,)), Dict(kind=Discrete(3, start=1))])


def encoded(space, observations, items=3):
    spec = describe(space, Discrete(2), EnvSettings(max_items=items))
    return encode_observations(spec, observations)


def test_stacked_and_listed_items_give_the_same_padded_arrays():
    listed = [(([0.5, 0], {"kind": 3}), ([-1, 1], {"kind": 2})), ()]
    stacked = [([[0.5, 0], [-1, 1]], {"kind": [3, 2]}), (np.zeros((0, 2)), {"kind": []})]
    arrays = encoded(Sequence(ITEM), listed)
    np.testing.assert_equal(arrays, encoded(Sequence(ITEM, stack=True), stacked))
    assert arrays["observation.present"].tolist() == [[1, 1, 0], [0, 0, 0]]
    assert arrays["observation.1.kind"].tolist() == [[3, 2, 1], [1, 1, 1]]
    assert arrays["observation.0"][0].tolist() == [[0.5, 0], [-1, 1], [0, 0]]
    assert encoded(Sequence(Text(2)), [("a", "bc")])["observation"].shape == (1, 3, 2)


def test_too_many_items_are_named():
    with pytest.raises(BadValue, match=r"observation\.cars has 4 items, and env\.max_items is 3"):
        encoded(Dict(cars=Sequence(Discrete(2))), [{"cars": (0, 1, 1, 0)}])
    with pytest.raises(r2d2.InputError, match="another Sequence"):
        encoded(Sequence(Sequence(Discrete(2))), [()])


@pytest.mark.slow
@pytest.mark.parametrize("frames", [1, 2])
def test_the_built_in_encoder_ignores_order_and_padding(frames):
    settings = PANTRY | {"env.frame_stack": frames, "env.normalize_observations": True}
    settings["env.item_scores"] = False  # They follow the order, as they should.
    with pipeline(settings | {"actors.runtime": "onnx"}, shake) as parts:
        (segments, batch), agent = batch_of(parts), parts.state.agent
        assert np.abs(agent.loss(batch, batch.state).log_ratio * batch.trained).max() < 1e-4
        parts.stager.stage(Mixed.of(segments))
        parts.step()
        order, other = np.random.default_rng(0).permutation(16), dict(segments)
        present = segments["observation.jars.present"] > 0
        other["observation.jars.days"] = np.where(
            present[..., None], segments["observation.jars.days"], 9
        )
        other |= {name: x[:, :, order] for name, x in other.items() if "jars" in name}
        outputs = [
            agent.model.unroll(x.sequence, x.state)[0] for x in (batch, batch_from(parts, other))
        ]
    tf.nest.map_structure(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-4), *outputs)
    days = segments["observation.jars.days"][:, 1:][present[:, 1:]]
    assert agent.model.weights["normalizer.jars.days/1"].numpy()[0] == pytest.approx(
        days.mean(), 1e-4
    )


@pytest.mark.parametrize("kind", ["npz", "minari"])
def test_episode_files_keep_a_set_whatever_it_is_padded_to(kind):
    config = load_config(PANTRY)
    record_of(config, 20, 0, Path("demos"), kind)

    def read(items):
        env = replace(config.env, max_items=items)
        return list(read_episodes(Path("demos"), make_streams(env, [0], 0).spec, env))

    for wide, narrow in zip(read(16), read(5), strict=True):
        seen = narrow.observations
        for name in "days", "shelf", "present":
            name = f"observation.jars.{name}"
            np.testing.assert_array_equal(wide.observations[name][:, :5], seen[name])
        days = np.where(
            seen["observation.jars.present"][0], seen["observation.jars.days"][0, :, 0], 2
        )
        assert seen["observation.jars.shelf"][0, days.argmin()] == seen["observation.urgent"][0]
    with pytest.raises(r2d2.InputError, match=r"episode \d+: observations\.jars has \d items"):
        read(2)


def test_like_siblings_keep_their_own_values_and_their_own_errors():
    pair = Box(-9, 9, (2,))
    space = Dict(a=pair, b=pair, c=Discrete(2), d=Discrete(3), e=Tuple([pair, pair]), f=Discrete(2))
    good = [
        {"a": [n, 1], "b": [2, n], "c": 0, "d": 2, "e": ([n, 3], [4, n]), "f": 1} for n in (5, 6, 7)
    ]
    arrays = encoded(space, good)
    for key in "abcdf":
        assert arrays[f"observation.{key}"].tolist() == [x[key] for x in good]
    assert arrays["observation.e.1"].tolist() == [x["e"][1] for x in good]
    for wrong, cause in [
        ({"b": [np.nan, 0]}, "b holds NaN"),
        ({"b": [1, 2, 3]}, "b does not fit"),
        ({"f": 2}, "f is outside"),
        ({"e": ([0, 0],)}, "e.1 is missing"),
    ]:
        with pytest.raises(BadValue, match=f"observation.{cause}"):
            encoded(space, [good[0], good[1] | wrong])
