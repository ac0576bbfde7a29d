"""Actions that pick an item of a Sequence, or a node of a Graph."""

from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces

import r2d2
from r2d2.config.environment import EnvSettings
from r2d2.data import codec
from r2d2.data.spaces import describe
from r2d2.networks.items import MessageRound
from r2d2.policy.runtime import import_onnxruntime
from tests.helpers import ROOT
from tests.picking import Follow, Nearest

QUICK = {"actors.count": 0, "network.core": "none", "sequence.length": 4, "eval.at_end": False}
QUICK |= {"learner.xla": False, "actors.runtime": "tensorflow", "eval.greedy": True}


def train(task, agent, steps, **settings):
    own = {key.replace("__", "."): x for key, x in settings.items()}
    own |= {"env.id": f"{ROOT}/tests/picking.py:{task}", "agent.name": agent}
    r2d2.train(QUICK | own | {"stop.env_steps": steps}, run_dir="a")


def test_messages_follow_the_edges_as_in_a_loop_over_them():
    random = np.random.default_rng(0)
    nodes, edges = (random.normal(size=(1, *x)).astype(np.float32) for x in ((4, 3), (3, 2)))
    links = [(0, 1), (2, 1), (1, 0)]
    ends = [np.eye(4, dtype=np.float32)[list(own)][None] for own in zip(*links, strict=True)]
    layer = MessageRound(3)
    found = layer(nodes, edges, ends)[0]
    as_source, as_target = np.split(layer.of_nodes(nodes[0]), 2, -1)
    for node in range(4):
        heard = [nodes[0, node]]
        for end in 0, 1:
            messages = [
                np.split(np.maximum(as_source[a] + as_target[b] + own, 0), 2)[end]
                for (a, b), own in zip(links, layer.of_edges(edges[0]), strict=True)
                if (a, b)[end] == node
            ]
            heard += [np.mean(messages or [np.zeros(16)], 0), np.log([1 + len(messages)])]
        np.testing.assert_allclose(found[node], layer.update(np.hstack(heard)[None])[0], atol=1e-5)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (spaces.GraphInstance([0, 1], None, [[0, 2]]), "an edge to node 2, which is not there"),
        (spaces.GraphInstance([0, 1], None, [[0, 1]] * 4), "4 items, and env.max_edges is 3"),
        ({"nodes": [0]}, "is a dict. Give a gymnasium GraphInstance"),
    ],
)
def test_a_graph_that_does_not_fit_is_named(graph, message):
    spec = describe(Follow().observation_space, spaces.Discrete(5), EnvSettings(max_edges=3))
    alone = codec.encode_observations(spec, [spaces.GraphInstance([1], None, None)])
    assert alone["observation.nodes.present"].sum() == 1
    assert not alone["observation.edges.present"].any()
    with pytest.raises(codec.BadValue, match=message):
        codec.encode_observations(spec, [graph])


def test_picks_must_name_items_that_one_choice_is_among():
    seen = Nearest().observation_space
    with pytest.raises(r2d2.InputError, match="Did you mean 'places'"):
        describe(seen, spaces.Discrete(3), EnvSettings(picks="place"))
    with pytest.raises(r2d2.InputError, match="one Discrete"):
        describe(seen, spaces.MultiDiscrete([3, 3]), EnvSettings(picks="places"))


@pytest.mark.slow
def test_by_default_a_policy_follows_an_edge():
    train("Follow", "ppo", 6000, env__max_items=5, env__max_edges=5)
    assert r2d2.evaluate("a")["mean_return"] > 0.9  # Chance is 0.2.


@pytest.mark.slow
def test_q_values_of_six_items_serve_for_a_hundred():
    """The task raises if an item is picked that is not there."""
    train(
        "Nearest", "r2d2", 5000, env__picks="places", replay__min_fill=500, actors__runtime="onnx"
    )
    larger = {"env.kwargs.slots": 100}
    for overrides in {}, larger:
        result = r2d2.evaluate("a", overrides)
        assert result["mean_return"] > 0.8 and not result["failed_episodes"]
    r2d2.export("a", "a.onnx", larger, inspect=True)
    session = import_onnxruntime().InferenceSession(Path("a.onnx"))
    assert {x.name: x.shape[1:] for x in session.get_outputs()}["q_values"] == [100]
