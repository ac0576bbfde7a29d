"""The family of policies, its bonus and its bandit."""

from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.agents.bandit import Bandit
from r2d2.envs.streams import Outcome
from r2d2.storage import checkpoints
from r2d2.tools.load import open_trained
from tests.agents.real_batches import assert_close_on_steps, batch_of, outputs_of, taken
from tests.helpers import raw_toy, toy
from tests.parts import loss_of, pipeline, shake
from tests.processes import R2D2, overrides, started, wait_until
from tests.run_folders import records


def test_each_policy_has_its_own_reward_horizon_and_trace():
    settings = raw_toy("Counting", agent__name="meme", agent__policies=3, agent__tolerance=1)
    with pipeline(settings | {"agent.nearest": 0.2, "agent.farthest": 4}, shake) as parts:
        (_, batch), agent = batch_of(parts), parts.state.agent
        bonus, paid = 20 * np.random.default_rng(0).random((6, 4), "f"), batch.reward.numpy()
        batch = batch._replace(reward=batch.reward + bonus, bonuses={"curiosity": bonus})
        outputs = [outputs_of(model, batch) for model in (agent.model, agent.target)]
        agent.value_head.targets.variance.assign([1, 4, 9])
        loss = loss_of(agent, batch)
    action, last = batch.sequence.action["discrete"].numpy(), batch.sequence.last.numpy()
    expected, goes_on = np.zeros((6, 4)), batch.continues.numpy()
    family = [(0, 0.99, 0.8), (10, 0.95, 0.8), (10, 0.9975, 0)]
    for policy, (balance, discount, widening) in enumerate(family):

        def values(x, policy=policy):
            own = x["advantage"].reshape(7, 4, 3, -1)[:, :, policy]
            return x["value"][..., policy, None] + own - own.mean(-1, keepdims=True)

        q, target = map(values, outputs)
        later, own = taken(target, q.argmax(-1)[..., None]), taken(q, action)
        trace = 0.9 * np.exp((own - q.max(-1)) / own.std()) * ~last
        reward, onward = (paid + balance * bonus) / (1 + balance) / (1 + policy), later[6]
        reward -= widening * (target.max(-1) - taken(target, action))[:6]
        hope = (taken(q, np.roll(action, -1, 1)) - own - 0.5) ** 2
        for t in reversed(range(6)):
            blend = later[t + 1] + trace[t + 1] * (onward - later[t + 1])
            onward = reward[t] + discount * goes_on[t] * blend
            rarity = np.minimum(bonus[t - 1] / 10, 1) * (t > 0 and policy == 2)
            expected[t] += ((onward - own[t]) ** 2 + rarity * hope[t]) / 2 / 3
    assert_close_on_steps(loss.per_step, expected, batch)


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_the_bandit_follows_the_best_policy_as_that_changes(unit):
    bandit, random = Bandit(4, 0.4, 0), np.random.default_rng(0)
    assert np.bincount(bandit.draw(4000)) == pytest.approx([1000] * 4, 0.1)
    for best in 1, 3:
        for _ in range(100):
            arms = bandit.draw(8)
            returns = unit * (5 + (arms == best) + 0.3 * random.standard_normal(8))
            pairs = zip(arms, returns, strict=True)
            bandit.learn([Outcome(0, x, 1, {}, context={"policy": arm}) for arm, x in pairs], 0)
        assert np.mean(bandit.draw(4000) == best) == pytest.approx(0.7, abs=0.03)


@pytest.mark.slow
def test_a_killed_run_resumes_with_its_bandit_and_ships_the_exploiter(monkeypatch):
    settings = toy("Counting", agent__name="meme", curiosity__kind="none", stop__updates=10**6)
    settings |= {"checkpoint.every_seconds": 0.2, "log.every_seconds": 0.1}
    with started([*R2D2, "train", *overrides(settings), "--run-dir=run"]) as process:
        wait_until(lambda: (records("run") or [{}])[-1].get("episodes", 0) > 100, 120, process)
        before = checkpoints.listed(Path("run/checkpoints"))
        wait_until(lambda: checkpoints.listed(Path("run/checkpoints")) != before, 60, process)
        process.kill()
        process.communicate()
    progress = checkpoints.newest(Path("run/checkpoints"), print).progress
    restore, found = Bandit.restore, []

    def watched(bandit, saved):
        restore(bandit, saved)
        found.append((bandit, bandit.save()))

    monkeypatch.setattr(Bandit, "restore", watched)
    summary = r2d2.train(None, [f"stop.updates={progress['updates'] + 5}"], "run")
    ((bandit, saved),) = found
    assert saved["episodes"] == progress["episodes"] > 0 and (saved["sums"][0] > 0).all()
    assert bandit.save()["episodes"] == summary["episodes"]
    logged = {k: x for k, x in records("run")[-1].items() if k.startswith("bandit/")}
    assert len(logged) == 14 and logged == pytest.approx(bandit.metrics(0))
    assert open_trained("run").graph.first.eval_context["policy"] == 0
