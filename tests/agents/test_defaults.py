"""Learning that depends on no unit, and defaults that read no limit."""

import numpy as np
import pytest

import r2d2
from r2d2.config.agents import BUILT_IN
from r2d2.config.load import load_config
from r2d2.pipeline.mixer import Mixed
from r2d2.tools.load import open_trained
from tests.agents.real_batches import batch_of
from tests.helpers import ROOT, habit, toy
from tests.parts import pipeline, shake
from tests.processes import r2d2 as command
from tests.run_folders import arrays_of, records, scored

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("agent", ["impala", "ppo", "a2c", "casa", "r2d2", "sac", "naf"])
def test_the_same_steps_in_other_units_give_the_same_losses(agent):
    settings = toy("Steering" if agent in ("sac", "naf") else "Counting", agent__name=agent)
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
    settings = toy("Acrobot-v1", stop__updates=60, network__core="none", curiosity__at_first=0)
    r2d2.train(settings, run_dir="a")
    assert records("a")[-1]["policy/entropy"] > 1.09
    assert records("a")[-1]["value/mean"] == pytest.approx(-100, abs=1)


@pytest.mark.parametrize("agent", ["ppo", "impala"])
def test_a_solved_task_stays_solved(agent):
    settings = {"env.id": f"{ROOT}/benchmarks/simulators.py:Pair", "agent.name": agent}
    # Without its penalty, Pair has no second optimum that a seed could settle in.
    settings["env.wrappers"] = {"gymnasium.wrappers:ClipReward": {"min_reward": 0}}
    settings |= {"actors.count": 0, "learner.threads": 1, "stop.updates": 350}
    r2d2.train(settings | {"log.every_seconds": 0, "eval.at_end": False}, run_dir="a")
    assert min(x["train_return"] for x in records("a") if x["updates"] > 60) > 7.5


def test_impala_clips_at_any_length_unless_it_has_the_papers_loss():
    for limit in 1e5, 1e7, None:
        plain = {"env.id": "a", "agent.name": "impala", "stop.env_steps": limit}
        assert load_config(plain).agent.clip == 0.3
    for limit in 1e5, 1e7:
        assert load_config("pong-impala", {"stop.env_steps": limit}).agent.clip is None
    assert load_config("pong-impala", {"agent.clip": 0.1}).agent.clip == 0.1


@pytest.mark.parametrize("agent", [name for name in BUILT_IN if name not in ("bc", "iql", "r2d3")])
def test_no_default_reads_the_limit(agent):
    limits = {"env_steps": 10_000}, {"env_steps": 10**9}, {"seconds": 60}
    configs = [load_config({"env.id": "a", "agent.name": agent, "stop": x}) for x in limits]
    first, *others = [config.to_dict() | {"stop": None} for config in configs]
    assert all(other == first for other in others)
    own = {"env.id": "a", "agent.name": agent, "optimizer.learning_rate": {"start": 1, "end": 0}}
    assert load_config(own).optimizer.learning_rate.shape == "linear"


@pytest.mark.parametrize("agent", ["impala", "r2d2"])
def test_runs_with_different_limits_have_the_same_weights_after_the_same_steps(agent):
    settings = toy("Counting", agent__name=agent, network__core="none", stop__updates=30)
    del settings["replay.ratio"]
    for run, limit in ("a", 2000), ("b", 10**8):
        r2d2.train(settings | {"stop.env_steps": limit, "eval.at_end": False}, run_dir=run)
    short, long = arrays_of("a"), arrays_of("b")
    assert short["updates"] == 30 and short.keys() == long.keys()
    for name, array in short.items():
        np.testing.assert_array_equal(array, long[name], name)


def test_the_policy_that_is_shipped_is_a_mean_of_recent_weights():
    name = "head.policy/1"
    with pipeline(toy("Counting", network__core="none", optimizer__average=0.5)) as parts:
        state, seen = parts.state, []
        for _ in range(6):
            parts.stager.stage(Mixed.of(parts.learner.actors.next_rollout(0).segments))
            parts.step()
            seen.append(state.agent.model.weights[name].numpy())
        # With this share, update n weighs n.
        expected = np.average(seen, 0, np.arange(1, 7))
        np.testing.assert_allclose(state.save()[f"average.{name}"], expected, atol=1e-7)
    r2d2.train(toy("Counting", network__core="none", stop__updates=40), run_dir="a")
    arrays, shipped = arrays_of("a"), open_trained("a").weights
    assert np.isin(arrays[f"average.{name}"], shipped).all()
    assert not np.isin(arrays[f"weights.{name}"], shipped).any()


def test_r2d2_values_choices_together():
    settings = toy("", agent__name="r2d2", network__core="none", learner__batch_size=16)
    settings |= {"env.id": f"{ROOT}/benchmarks/simulators.py:Pair", "stop.updates": 300}
    r2d2.train(settings | {"agent.epsilon": 1, "optimizer.learning_rate": 0.02}, run_dir="a")
    assert list(r2d2.load_policy("a", greedy=True).act(0)) == [0, 0]


def test_an_actor_critic_makes_each_choice_given_the_one_before():
    settings = toy("", agent__name="ppo", network__core="none", actors__envs=500)
    settings["env.id"] = f"{ROOT}/benchmarks/simulators.py:Pair"
    with pipeline(settings, shake) as parts:
        _, batch = batch_of(parts)
        now = parts.state.agent.unroll(batch, batch.state)
    steps = batch.trained.numpy() > 0
    pairs = batch.sequence.action["discrete"].numpy()[:-1][steps] @ [3, 1]
    chances = np.zeros(9)  # A pair that never came has next to none.
    chances[pairs] = np.exp(now.log_prob_t.numpy()[steps])
    assert np.abs(now.log_ratio_t.numpy()[steps]).max() < 1e-4
    assert np.bincount(pairs, minlength=9) / len(pairs) == pytest.approx(chances, abs=0.04)
    assert chances.sum() == pytest.approx(1, abs=0.01)
    assert np.linalg.matrix_rank(chances.reshape(3, 3), 1e-3) > 1


@pytest.mark.parametrize(("name", "lasts"), [("Acrobot-v1", True), ("Pendulum-v1", False)])
def test_the_bonus_for_unusual_observations_lasts_until_rewards_differ(name, lasts):
    with pipeline(
        toy(name, network__core="none", actors__envs=64, learner__batch_size=64)
    ) as parts:
        segments, batch = batch_of(parts)
        parts.learner.trainer.prime(Mixed.of(segments))
        bonus = parts.state.terms["novelty"].reward(batch).numpy()
    seen = batch.sequence.observation["observation"].numpy()[..., 0]
    distance = np.log1p((((seen - seen.mean((0, 1))) / seen.std((0, 1))) ** 2).mean(-1))[1:]
    np.testing.assert_allclose(bonus, lasts * 0.1 * (distance - distance.mean()), atol=1e-5)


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
    settings |= {"actors.runtime": "tensorflow", "eval.at_end": False, "learner.epochs": 1}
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


def test_sac_starts_with_random_actions_only_in_training():
    settings = toy("Steering", agent__name="sac", actors__envs=64)

    def settle(state):
        """Every action is then tanh(0.5), with the least noise."""
        weights = state.agent.model.weights
        weights["head.policy/0"].assign(0 * weights["head.policy/0"])
        weights["head.policy/1"].assign([0.5] * 3 + [-20] * 3)

    def share_random(actions):
        return (np.abs(actions - np.tanh(0.5)).max(-1) > 0.05).mean()

    for stated, share in ({}, 1), ({"agent.epsilon": 0.3}, 0.3), ({"agent.epsilon": 0}, 0):
        with pipeline(settings | stated, settle) as parts:
            segments, _ = batch_of(parts)
        actions = segments["action.continuous"][segments["valid"] & ~segments["last"]]
        assert share_random(actions) == pytest.approx(share, abs=0.06)

    r2d2.train(settings | {"stop.updates": 1}, run_dir="a")
    assert not open_trained("a").graph.first.evaluated(1)  # So ε is 0 in a sampled score too.
    assert load_config(settings | {"init.from": "a"}).agent.epsilon == 0


def test_sac_is_scored_on_its_best_actions_unless_its_constraints_are_for_sampled_ones():
    settings = toy("Steering", agent__name="sac")
    assert load_config(settings).eval.greedy
    assert not load_config(settings | {"constraints.cost.limit": 1}).eval.greedy


def test_a_goal_is_confirmed_on_fresh_episodes_without_evaluation():
    lucky = habit("Coin", optimizer__learning_rate=0, log__window=2, stop__updates=100)
    summary = r2d2.train(lucky | {"stop.score": 6.5}, run_dir="a")
    assert summary["stopped_by"] == "stop.updates" and "evaluation/length" in records("a")[-1]
    assert r2d2.train(lucky | {"stop.score": 4}, run_dir="b")["stopped_by"] == "stop.score"
