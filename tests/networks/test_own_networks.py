"""`network.encoder` and `network.model`."""

import re
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.load import load_config
from r2d2.pipeline.mixer import Mixed
from r2d2.run.assembly import placement
from tests.agents.real_batches import batch_of
from tests.helpers import ROOT, raw_toy, toy
from tests.parts import pipeline, shake, tensors_of
from tests.run_folders import arrays_of

OWN = ROOT / "tests/networks/own_code.py"
CORRIDOR = {"env.id": f"{ROOT}/examples/corridor.py:Corridor"}
PANTRY = {"env.id": f"{ROOT}/examples/pantry.py:Pantry", "env.critic_keys": ["urgent"]}


@pytest.mark.parametrize(
    ("key", "name", "line", "words"),
    [
        ("network.encoder", "misspelt", '"distanse"', "Did you mean 'distance'"),
        ("network.encoder", "forgetful", "def forgetful", "'sign' is not used"),
        ("network.encoder", "ragged", "Reshape", r"\(None, 2, 4\).*\[rows, features\]"),
        ("network.encoder", "mismatched", "layers.Add", "incompatible shapes"),
        ("network.model", "NoValue", 'return {"policy"', "no output 'value'"),
        ("network.model", "WideValue", "return outputs |", r"must be \[rows, 1\]"),
        ("network.model", "NeverResets", "def forward", "reset the state"),
        ("network.model", "Stray", "def forward", "neither trained nor saved"),
        ("network.model", "joined", "def joined", r"subclass r2d2\.Network"),
    ],
)
def test_a_mistake_is_reported_with_its_line_before_ray_starts(key, name, line, words, monkeypatch):
    monkeypatch.setattr(placement, "PrivateRay", pytest.fail)
    with pytest.raises(r2d2.InputError, match=words) as error:
        r2d2.train(toy("", actors__count=1) | CORRIDOR | {key: f"{OWN}:{name}"}, run_dir="a")
    number = int(re.match(rf"{key}: .*own_code.py:(\d+)", str(error.value))[1])
    assert line in OWN.read_text().splitlines()[number - 1] and not Path("a").exists()


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"network.model": f"{OWN}:Plain"}, "policy depends on 'sign'"),
        ({"agent.name": f"{OWN}:Greedy"}, "depends on its values"),
        ({"agent.name": "r2d2"}, "a policy that acts without its values"),
        ({"env.critic_keys": ["sing"]}, "Did you mean 'sign'"),
        ({"env.critic_keys": ["sign", "distance"]}, "nothing to see"),
    ],
)
def test_a_critics_inputs_never_reach_the_policy(changes, words):
    with pytest.raises(r2d2.InputError, match=words):
        r2d2.train(toy("", env__critic_keys=["sign"]) | CORRIDOR | changes, run_dir="a")


@pytest.mark.parametrize(
    "own",
    [
        {},
        {"network.encoder": f"{ROOT}/examples/attention.py:encoder"},
        {
            "network.model": f"{ROOT}/examples/whole_network.py:Towers",
            "auxiliary.inverse_dynamics": 1,
        },
    ],
    ids=["built-in", "encoder", "model"],
)
@pytest.mark.slow
def test_it_learns_resumes_exports_and_loads_without_the_critics_inputs(own, capsys):
    settings = toy("", actors__runtime="onnx", optimizer__learning_rate=5e-3) | PANTRY | own
    settings |= {"actors.envs": 32, "learner.batch_size": 32, "network.hidden": [32]}
    r2d2.train(settings | {"env.max_items": 5, "stop.updates": 5}, run_dir="a")
    goal = 0.7 if "network.model" in own else 0.85  # That one reads a set as a vector. Chance: 1/3.
    summary = r2d2.train(None, {"stop.updates": 1500, "stop.score": goal}, "a")
    assert summary["stopped_by"] == "stop.score"
    jars = ({"shelf": 2, "days": [0.1]},)
    assert r2d2.load_policy("a", greedy=True).act({"jars": jars}) == 2
    capsys.readouterr()
    assert main(["export", "a", "--out=policy.onnx"]) == 0
    printed = capsys.readouterr().out
    assert "observation.jars.present" in printed and "urgent" not in printed


def test_the_critic_reads_its_inputs():
    with pipeline(toy("") | PANTRY, shake) as parts:
        (_, batch), model = batch_of(parts), parts.state.agent.model
        steps = batch.sequence
        other = steps.observation | {
            "observation.urgent": (steps.observation["observation.urgent"] + 1) % 3
        }
        before, after = (
            model.unroll(x, batch.state)[0] for x in (steps, steps._replace(observation=other))
        )
    np.testing.assert_array_equal(before["policy"], after["policy"])
    assert not np.allclose(before["value"], after["value"], atol=1e-2)
    assert not [name for name in parts.graph.weights if "critic" in name or "value" in name]


def test_dropout_and_batch_normalization_train_in_the_learner_alone():
    settings = raw_toy("Counting", network__encoder=f"{OWN}:noisy", actors__runtime="onnx")
    with pipeline(settings, shake) as parts:
        segments, batch = batch_of(parts)
        agent, tensors = parts.state.agent, tensors_of(parts, segments)
        # Outside the loss, the learner's network is the actor's.
        assert np.abs(agent.loss(batch, batch.state).log_ratio * batch.trained).max() < 1e-4
        first, second = (parts.step.reduced_gradient(tensors).flat for _ in range(2))
        assert not np.allclose(first, second)
        mean = agent.model.weights["encoder/2"]
        parts.stager.stage(Mixed.of(segments | {"reward": segments["reward"] * np.nan}))
        assert not parts.step().applied and not np.any(mean)
        parts.stager.stage(Mixed.of(segments))
        parts.step()
    seen = batch.sequence.observation["observation"].numpy().mean((0, 1))[:, 0]
    np.testing.assert_allclose(mean, seen / 2, rtol=1e-4)
    assert "weights.encoder/2" in parts.graph.weights


@pytest.mark.slow
def test_a_whole_network_starts_another_run_part_by_part(capsys):
    settings = toy("", stop__updates=3) | CORRIDOR
    settings["network.model"] = f"{ROOT}/examples/whole_network.py:Towers"
    r2d2.train(settings, run_dir="a")
    init = {"from": "a", "parts": ["trunk", "towers.policy"], "freeze": ["trunk"]}
    r2d2.train(settings | {"init": init, "seed": 1}, run_dir="b")
    said = "loaded trunk, towers.policy, normalizer.distance; left new memory, towers.value"
    assert said in capsys.readouterr().err
    np.testing.assert_array_equal(
        arrays_of("b")["weights.trunk/0"], arrays_of("a")["average.trunk/0"]
    )


@pytest.mark.slow
def test_init_from_inherits_the_users_network_with_its_sizes():
    settings = toy("", stop__updates=1, eval__at_end=False) | CORRIDOR
    r2d2.train(settings | {"network.model": f"{OWN}:Plain"}, run_dir="a")
    again = {key: x for key, x in settings.items() if not key.startswith("network.")}
    r2d2.train(again | {"init.from": "a", "optimizer.learning_rate": 0}, run_dir="b")
    assert load_config("b/config.yaml").network == load_config("a/config.yaml").network
    assert arrays_of("a").keys() == arrays_of("b").keys()
