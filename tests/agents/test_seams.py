"""What an agent or a term can declare without a change to the learner."""

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.load import load_config
from r2d2.learner.flat import joined
from r2d2.pipeline.mixer import Mixed
from tests.agents.real_batches import batch_of
from tests.helpers import ROOT, raw_toy, toy
from tests.parts import pipeline
from tests.run_folders import arrays_of, records

OWN, EXAMPLES = ROOT / "tests/networks/own_code.py", ROOT / "examples"
TERM = f"{EXAMPLES}/distillation.py:Distillation"


def test_context_and_acting_state_reach_acting_and_the_batch():
    with pipeline(toy("Counting", agent__name=f"{OWN}:Family", actors__runtime="onnx")) as parts:
        steps = batch_of(parts)[1].sequence
    env, _, t, _ = np.moveaxis(steps.observation["observation"][..., 0], -1, 0)
    np.testing.assert_array_equal(steps.extras["count"], t)
    for seen in steps.context, steps.extras:
        np.testing.assert_array_equal(seen["member"], env[..., None] + [0, 0.5])
    assert parts.graph.first.evaluated(1)["member"].tolist() == [[7, 7]]


def test_context_stays_for_an_episode_and_comes_back_with_its_outcome():
    settings = toy("", env__id="tests.kinds:Single", agent__name=f"{OWN}:Bandit", stop__updates=8)
    with pipeline(settings | {"network.core": "none"}) as parts:
        learner, arms = parts.learner, set()
        for version in range(1, 6):
            learner.publisher.publish(learner.actors, version, wait=True)
            rollout = learner.actors.next_rollout(0)
            arm, first = rollout.segments["context.arm"][:, 1:], rollout.segments["first"][:, 2:]
            assert not np.diff(arm)[~first].any()
            assert {x.context["arm"] for x in rollout.outcomes} <= {*arm[:, :-2].ravel()}
            arms |= {*arm.ravel()}
        assert len(arms) > 3
    r2d2.train(settings, run_dir="a")
    seen = parts.state.agent.seen
    assert len({x.context["arm"] for x in seen}) > 3
    assert (
        {x.signals["costs.fuel"] for x in seen}
        == {records("a")[-1]["episode/signals/costs.fuel"]}
        == {2}
    )


def test_an_export_holds_the_context_of_evaluation(capsys):
    settings = toy("Counting", agent__name=f"{OWN}:Family", actors__runtime="onnx", stop__updates=1)
    r2d2.train(settings, run_dir="a")
    assert main(["export", "a", "--out=a.onnx"]) == 0
    printed = capsys.readouterr().out
    assert "state.count" in printed and "context" not in printed


def test_each_streams_epsilon_travels_with_its_segments():
    fixed = {"agent.epsilon": 0.4, "agent.epsilon_spread": 3, "agent.epsilon_period": None}
    with pipeline(raw_toy("Counting", agent__name="r2d2") | fixed) as parts:
        epsilon = batch_of(parts)[1].sequence.context["epsilon"]
    np.testing.assert_allclose(epsilon, np.tile(0.4 ** np.arange(1, 5), (7, 1)), rtol=1e-6)


def test_a_terms_statistics_count_each_step_once():
    settings = toy("Counting", learner__terms=f"{OWN}:Tally", learner__epochs=3, stop__updates=4)
    summary = r2d2.train(settings, run_dir="a")
    assert 3 * arrays_of("a")["tally.steps"] == summary["trained_steps"] > 0


def test_each_group_of_weights_has_its_own_rate_and_clip():
    settings = toy("Counting", agent__name=f"{EXAMPLES}/two_networks.py:SeparateCritic")
    settings |= {"optimizer.name": "sgd", "optimizer.learning_rate": 2, "optimizer.clip_norm": 0.01}
    with pipeline(settings | {"agent.critic_rate": 0.5}) as parts:
        segments, agent = batch_of(parts)[0], parts.state.agent
        networks = agent.model, agent.critic
        before = [joined(network.trainable) for network in networks]
        parts.stager.stage(Mixed.of(segments))
        sums = parts.step().sums
    moved = [
        np.linalg.norm(joined(x.trainable) - old) for x, old in zip(networks, before, strict=True)
    ]
    assert moved[0] == pytest.approx(2 * 0.01, rel=1e-3)
    assert 1 < moved[1] <= 0.5 * sums["optimizer/gradient_norm"] / sums["steps"]


@pytest.mark.slow
def test_two_networks_and_a_term_learn_and_resume():
    own = {"agent.name": f"{EXAMPLES}/two_networks.py:SeparateCritic", "actors.count": 0}
    own["learner.terms"] = {TERM: {"scale": {"start": 0.02, "end": 0}}}
    own |= {"log.every_seconds": 0, "stop.env_steps": 200_000, "learner.xla": False}
    r2d2.train(EXAMPLES / "corridor.yaml", own | {"stop.updates": 20}, "a")
    assert r2d2.train(None, {"stop.updates": None}, "a")["stopped_by"] == "stop.score"
    first, *_, last = [x for x in records("a") if "distillation/error" in x]
    assert last["distillation/error"] < first["distillation/error"] / 10
    assert last["distillation/reward_size"] > 0 and last["schedule/distillation.scale"] < 0.02
    arrays = arrays_of("a")
    assert arrays["optimizer.critic.0"] == arrays["optimizer.0"] == arrays["updates"]


@pytest.mark.parametrize(
    ("terms", "words"),
    [
        ({TERM: {"scael": 1}}, "Did you mean 'scale'"),
        ({TERM: {"features": 0}}, "features must be at least 1"),
        (f"{OWN}:Family", r"not a subclass of r2d2\.Term"),
    ],
)
def test_a_terms_settings_are_checked_with_the_config(terms, words):
    with pytest.raises(r2d2.InputError, match=words):
        load_config(toy("Counting", learner__terms=terms))
