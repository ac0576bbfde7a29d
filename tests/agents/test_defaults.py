"""Learning that depends on no unit, and defaults that follow the run's length."""

import numpy as np
import pytest

import r2d2
from r2d2.config.load import load_config
from r2d2.config.schedule import Schedule
from r2d2.pipeline.mixer import Mixed
from tests.helpers import arrays_of, habit, pipeline, records, scored, toy
from tests.helpers import r2d2 as command

pytestmark = pytest.mark.learns


@pytest.mark.parametrize("agent", ["impala", "r2d2", "sac"])
def test_the_same_steps_in_other_units_give_the_same_losses(agent):
    settings = toy("Steering" if agent == "sac" else "Counting", agent__name=agent)
    with pipeline(settings | {"network.core": "none"}) as parts:
        learner, first, losses = parts.learner, parts.state.save(), []
        batches = [learner.actors.next_rollout(0).segments for _ in range(6)]
        for scale, shift, pay in (1e-5, 0, 1000), (64, 30_000, 0.001):
            parts.state.restore(first)
            for segments in batches:
                seen, paid = scale * segments["observation"] + shift, pay * segments["reward"]
                parts.stager.stage(Mixed.of(segments | {"observation": seen, "reward": paid}))
                if segments is batches[0]:
                    parts.learner.trainer.prime(parts.stager.latest)
                losses.append(parts.step().sums["loss/error"])
    assert losses[:6] == pytest.approx(losses[6:], rel=2e-3) and np.ptp(losses) > 1


@pytest.mark.parametrize("agent", ["impala", "ppo", "r2d2"])
def test_the_defaults_learn_from_prices(agent):
    settings = {"env.id": habit("Coin")["env.id"], "env.kwargs": {"offset": 30_000, "unit": 50}}
    settings |= {"agent.name": agent, "stop.env_steps": 30_000, "actors.count": 0}
    r2d2.train(settings | {"learner.xla": False, "network.core": "none"}, run_dir="a")
    assert scored("a")["mean_return"] >= 9.5


def test_where_every_step_pays_alike_the_policy_stays_undecided():
    settings = toy("Acrobot-v1", stop__updates=60, network__core="none")
    r2d2.train(settings, run_dir="a")
    assert records("a")[-1]["policy/entropy"] > 1.09
    assert records("a")[-1]["value/mean"] == pytest.approx(-100, abs=1)


def test_impala_clips_at_any_length_unless_it_has_the_papers_loss():
    for limit in 1e5, 1e7, None:
        plain = {"env.id": "a", "agent.name": "impala", "stop.env_steps": limit}
        assert load_config(plain).agent.clip == 0.3
    for limit in 1e5, 1e7:
        assert load_config("pong-impala", {"stop.env_steps": limit}).agent.clip is None
    assert load_config("pong-impala", {"agent.clip": 0.1}).agent.clip == 0.1


def test_defaults_follow_the_limit_give_way_to_the_user_and_are_printed(capsys):
    def config(steps, **own):
        return load_config({"env.id": "a", "agent.name": "impala", "stop.env_steps": steps} | own)

    assert config(1e5).learner.minibatches > config(1e7).learner.minibatches == 1
    assert config(1e7).optimizer.learning_rate == Schedule(2e-3, 0, 10**7)
    assert config(1e5, optimizer={"learning_rate": 0.5}).optimizer.learning_rate == 0.5
    r2d2.train(toy("Counting", agent__name="r2d2", stop__env_steps=100), run_dir="a")
    assert "Fitted to this run's length: agent.target_every" in capsys.readouterr().err


@pytest.mark.parametrize(("agent", "plain"), [("impala", 20), ("r2d2", 16), ("sac", 8)])
def test_the_default_sequence_spans_attentions_window(agent, plain):
    def length(own):
        return load_config({"env.id": "a", "agent.name": agent} | own).sequence.length

    assert length({}) == plain
    for window, expected in (4, plain), (40, 40), (64, 64), (4096, 64):
        assert length({"network.core": "attention", "network.window": window}) == expected
    assert length({"network.core": "attention", "sequence": {"length": 5}}) == 5


def test_a_sequence_shorter_than_the_window_is_named_and_kept_on_a_resume(capsys):
    settings = {"env.id": "CartPole-v1", "agent.name": "impala", "network.core": "attention"}
    settings |= {"actors.count": 0, "learner.xla": False, "learner.batch_size": 2}
    r2d2.train(settings | {"stop.updates": 1}, run_dir="a")
    assert "Chosen for the attention core: sequence.length=64." in capsys.readouterr().err
    r2d2.train(settings | {"stop.updates": 1, "sequence.length": 5}, run_dir="b")
    assert "network.window (64) is above sequence.length (5)" in capsys.readouterr().err
    assert "sequence.length (5)" in command("train", "--resume=b", "stop.updates=2").stderr


def test_sac_finds_the_best_action_with_a_critics_input_and_moves_its_temperature():
    settings = toy("Aim", agent__name="sac", network__core="gru", env__critic_keys=["target"])
    settings |= {"agent.critic_size": 32, "learner.batch_size": 16, "actors.runtime": "onnx"}
    r2d2.train(settings | {"optimizer.learning_rate": 0.01, "stop.updates": 300}, run_dir="a")
    policy = r2d2.load_policy("a", greedy=True)
    for side, target in enumerate([-1, 1.5]):
        policy.reset()
        assert policy.act({"side": side})[0] == pytest.approx(target, abs=0.3)
    assert abs(arrays_of("a")["agent.temperature/0"] - np.log(0.1)) > 0.1


def test_a_goal_is_confirmed_on_fresh_episodes_without_evaluation():
    lucky = habit("Coin", optimizer__learning_rate=0, log__window=2, stop__updates=100)
    summary = r2d2.train(lucky | {"stop.score": 6.5}, run_dir="a")
    assert summary["stopped_by"] == "stop.updates" and "evaluation/length" in records("a")[-1]
    assert r2d2.train(lucky | {"stop.score": 4}, run_dir="b")["stopped_by"] == "stop.score"
