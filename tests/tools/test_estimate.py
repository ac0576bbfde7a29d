"""Learning from logs alone, and what can be said of the result without a simulator."""

import json
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.actor.logged import Logged
from r2d2.cli.main import main
from r2d2.config.load import load_config
from r2d2.scoring import scorer
from r2d2.scoring.estimates import estimate
from r2d2.storage import checkpoints
from tests.agents.real_batches import assert_close_on_steps, batch_of, outputs_of, taken
from tests.helpers import ROOT, TINY, raw_toy
from tests.parts import loss_of, pipeline, shake

LADDER = f"{ROOT}/tests/problems.py:Ladder"
BEST = np.minimum(np.arange(1, 9), 3) @ 0.99 ** np.arange(8)


def test_iqls_loss():
    settings = raw_toy("Counting", agent__name="iql", demos__ratio=0, network__core="gru")
    with pipeline(settings | {"sequence.burn_in": 2}, shake) as parts:
        (_, batch), agent = batch_of(parts), parts.state.agent
        online, target = (outputs_of(model, batch) for model in (agent.model, agent.target))
        loss, action = loss_of(agent, batch), batch.sequence.action["discrete"].numpy()
    seen = batch.sequence.observation["observation"].numpy().reshape(7, 4, -1)
    flags, trained = np.eye(online["policy"].shape[-1])[action[..., 0]], batch.trained.numpy() > 0

    def of(network, *inputs):
        return network(np.concatenate(inputs, -1).reshape(28, -1)).numpy().reshape(7, 4)

    value = of(agent.baseline, online["value"], seen)
    q = np.minimum(*(of(x, target["value"], seen, flags) for x in agent.target_critics))
    advantage = (q - value)[:-1]
    goal = batch.reward.numpy() + 0.99 * batch.continues.numpy() * value[1:]
    expected = np.abs(0.7 - (advantage < 0)) * advantage**2
    expected += sum(
        (goal - of(x, online["value"], seen, flags)[:-1]) ** 2 / 2 for x in agent.critics
    )
    centred = advantage - advantage[trained].mean()
    weight = np.minimum(np.exp(2 * centred / np.abs(centred[trained]).mean()), 1000)
    chances = np.exp(online["policy"]) / np.exp(online["policy"]).sum(-1, keepdims=True)
    expected -= weight / weight[trained].mean() * np.log(taken(chances, action))[:-1]
    assert_close_on_steps(loss.per_step, expected, batch)


def test_iql_is_offline_until_it_has_weights_and_a_simulator():
    def share(**more):
        settings = {"agent.name": "iql"} | {k.replace("__", "."): x for k, x in more.items()}
        return load_config(settings).demos.ratio

    online = {"env__id": "CartPole-v1", "init__from": "run"}
    assert share(demos__path="logs") == share(demos__path="logs", env__id="CartPole-v1") == 1
    assert (share(**online), share(**online, demos__path="logs")) == (0, 0.5)


@pytest.mark.slow
def test_from_random_logs_to_the_best_policy_and_its_value(monkeypatch, capsys):
    def estimated(data):
        capsys.readouterr()
        assert main(["estimate", "run", "--data", data, "--json"]) == 0
        printed = capsys.readouterr()
        return json.loads(printed.out), printed.err

    monkeypatch.setattr(scorer, "_FIRST_ESTIMATE", 100)
    scaled = ["env.kwargs.scale=1000", "--episodes=100"]
    assert main(["record", "--random", LADDER, *scaled, "--out=random-v0"]) == 0
    settings = {key: TINY[key] for key in ("learner.xla", "actors.runtime", "actors.count")}
    settings |= {"agent.name": "iql", "demos.path": "random-v0", "stop.updates": 200}
    r2d2.train(settings, run_dir="run")
    assert checkpoints.load(checkpoints.best_of(Path("run"))).progress["score_of"] == "estimate"
    found, warned = estimated("random-v0")
    assert found["value"] == pytest.approx(1000 * BEST, 0.02) and found["horizon"] == 8
    assert found["logged_value"] < found["interval"][0] < 1000 * BEST < found["interval"][1]
    assert found["trusted"] and not warned

    down = f"{ROOT}/tests/problems.py:always_down"
    assert main(["record", f"env.id={LADDER}", "--policy", down, *scaled, "--out=down-v0"]) == 0
    found, warned = estimated("down-v0")
    assert not found["trusted"] and "cannot be trusted" in warned and found["logged_value"] == 0

    del settings["demos.path"]
    online = {"env.id": LADDER, "env.kwargs.scale": 1000, "init.from": "run", "stop.updates": 30}
    tuned = r2d2.train(settings | online | {"replay.min_fill": 300}, run_dir="tuned")
    assert tuned["eval_return"] == 21_000 and tuned["train_return"] > 19_000


def logs(lengths, terminated):
    """Each step pays 1, whatever is done."""
    first = np.concatenate([np.arange(length + 1) == 0 for length in lengths])
    last, random = np.roll(first, -1), np.random.default_rng(0)
    terminal = last & np.repeat(terminated, np.add(lengths, 1))
    seen, taken = random.random((len(first), 1)), np.eye(2)[random.integers(2, size=len(first))]
    chosen = np.eye(2)[np.zeros((len(first), 1), int)]
    return Logged(seen, seen[:, :0], taken, chosen, 1.0 * ~first, first, last, terminal)


@pytest.mark.parametrize(
    ("lengths", "horizon"), [([20] * 99 + [400], 20), ([2] + [30] * 60, 30), ([*range(5, 66)], 35)]
)
def test_an_estimate_and_the_logs_own_value_are_of_one_horizon(lengths, horizon):
    found = estimate(logs(lengths, [False] * len(lengths)), 0.99)
    right = np.sum(0.99 ** np.arange(horizon))
    assert found.horizon == horizon and found.logged_value == pytest.approx(right)
    assert found.value == pytest.approx(right, 0.02)


def test_the_value_of_logs_that_terminate_is_their_mean_return():
    lengths = np.random.default_rng(0).geometric(0.1, 200)
    found = estimate(logs(lengths, [True] * 200), 0.9)
    assert found.horizon is None and found.logged_value == pytest.approx(
        np.mean(1 - 0.9**lengths) * 10
    )


def test_a_short_offline_run_ends_with_its_estimate_and_advises_no_evaluation(capsys):
    assert main(["record", "--random", LADDER, "--episodes=20", "--out=random-v0"]) == 0
    r2d2.train(
        TINY | {"agent.name": "iql", "demos.path": "random-v0", "stop.updates": 3}, run_dir="run"
    )
    said = capsys.readouterr().err
    assert "the estimated value is" in said.splitlines()[-1] and "r2d2 eval" not in said
