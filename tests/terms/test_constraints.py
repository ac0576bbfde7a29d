"""Limits on an episode's costs: their settings, the charge, the multiplier and what is kept."""

import json
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.load import load_config
from r2d2.envs.streams import Outcome
from r2d2.samplers.multipliers import Multipliers
from r2d2.storage import checkpoints
from r2d2.tools.compare import compare
from tests.agents.real_batches import batch_of
from tests.helpers import ROOT, toy
from tests.parts import pipeline, shake
from tests.problems import Throttle
from tests.run_folders import records

THROTTLE = toy("", network__core="none") | {"env.id": f"{ROOT}/tests/problems.py:Throttle"}


def test_names_keep_their_case_and_dots_however_they_are_written():
    Path("a.yaml").write_text(
        "agent: {name: ppo}\nenv: {id: CartPole-v1}\n"
        "Constraints:\n  Wear: {limit: 2}\n  heat: {core: {Limit: 1e3}}\n  gone: {limit: 0}\n"
    )
    config = load_config("a.yaml", ["constraints.heat.core.limit=5", "constraints.gone=null"])
    assert config.constraints == {"Wear": {"limit": 2}, "heat.core": {"limit": 5}}
    assert load_config(config.to_stored()) == config


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"constraints.Wear": 2}, "write {Wear: {limit: 2.5}}"),
        ({"constraints.Wear.limit": "low"}, "must be a number"),
        ({"constraints.Wear.limit": 2, "agent.name": "r2d2"}, "cannot have constraints"),
        ({"constraints.wear.limit": 2}, "no number 'wear'.*It has Wear, heat.core"),
    ],
)
def test_a_wrong_one_is_refused(changes, words):
    with pytest.raises(r2d2.InputError, match=words):
        r2d2.train(THROTTLE | changes, run_dir="run")


def test_an_episodes_charges_add_up_to_its_discounted_cost_less_a_baseline():
    settings = THROTTLE | {"constraints.Wear.limit": 2, "env.kwargs.unit": 500}
    settings |= {"actors.envs": 256, "learner.batch_size": 256}  # So that their actions differ.
    with pipeline(settings, shake) as parts:
        (_, batch), term = batch_of(parts), parts.state.terms["constraints"]
        term.prime(batch, lambda sums: sums)
        parts.learner.policies.schedules.steered["constraints/Wear/multiplier"] = 3
        parts.learner.policies.schedules.follow(0)
        charge, actions = term.reward(batch).numpy(), batch.sequence.action["discrete"].numpy()
    discounts = 0.99 ** np.arange(5)
    baselines = -discounts @ charge[:5] / 3 - discounts @ actions[:5, :, 0]
    assert batch.sequence.first[0].numpy().all() and np.ptp(discounts @ actions[:5, :, 0]) > 0.5
    assert np.ptp(baselines) < 1e-3 < abs(baselines[0])


@pytest.mark.parametrize("needed", [0.05, 1, 20])
def test_the_multiplier_settles_under_the_limit_alike_in_any_unit(needed):
    paths = []
    for unit in 1e-3, 1e6:
        steered, random, felt = {}, np.random.default_rng(0), 0.0
        sampler, path = Multipliers({"c": {"limit": 2 * unit}}, 64, steered), []
        for _ in range(600):  # A policy that follows the multiplier with a lag.
            costs = 4 / (1 + felt / needed) + 0.3 * random.standard_normal(16)
            sampler.learn([Outcome(0, 0, 1, {}, signals={"c": x * unit}) for x in costs], 0)
            felt += 0.1 * (steered["constraints/c/multiplier"] - felt)
            path.append(4 / (1 + felt / needed))
        paths.append(path)
    assert paths[0] == pytest.approx(paths[1]) and 1.85 < np.mean(paths[0][-100:]) < 2


@pytest.mark.slow
def test_a_run_keeps_its_limit_resumes_and_outranks_one_that_cannot(capsys):
    settings = THROTTLE | {"agent.name": "ppo", "actors.envs": 8, "learner.batch_size": 8}
    settings |= {"constraints.Wear.limit": 2, "eval.episodes": 400, "optimizer.learning_rate": 5e-3}
    r2d2.train(settings | {"stop.updates": 200}, run_dir="runs/kept")
    before = records("runs/kept")[-1]["constraints/Wear/multiplier"]
    r2d2.train(None, ["stop.updates=201"], "runs/kept")
    assert records("runs/kept")[-1]["constraints/Wear/multiplier"] == pytest.approx(before, 0.3)
    result = r2d2.evaluate("runs/kept", episodes=1000, best=True)
    assert 1.2 < result["mean_return"] == pytest.approx(result["costs"]["Wear"])
    assert result["costs"]["Wear"] < 2.1
    assert not checkpoints.load(checkpoints.best_of(Path("runs/kept"))).progress["over_limit"]

    capsys.readouterr()
    hopeless = {"env.kwargs.fixed": 1, "stop.updates": 30, "stop.score": 0.1, "log.window": 10}
    summary = r2d2.train(settings | hopeless, run_dir="runs/over")
    assert summary["stopped_by"] == "stop.updates" and summary["over_limit"] > 1
    assert "No policy has kept the limits" in capsys.readouterr().err
    r2d2.train(None, ["constraints.Wear.limit=3", "stop.updates=202"], "runs/kept")
    groups = compare("runs", "updates")["groups"]
    assert [x["over_limit"] for x in groups] == [0, 1]

    capsys.readouterr()
    script = f"{ROOT}/tests/problems.py:always_fast"
    assert main(["eval", "runs/kept", "--policy", script, "--episodes=3", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["costs"] == {"Wear": 5}
    assert main(["eval", "runs/kept", "--policy", script, "--episodes=3"]) == 0
    assert "cost Wear: 5, over its limit of 3" in capsys.readouterr().out


def test_each_task_must_report_the_cost():
    settings = toy("", env__id="tests.problems:Throttle", constraints__Wear__limit=1)
    settings["env.tasks"] = {"one": {}, "other": {"id": "tests.terms.test_constraints:Renamed"}}
    with pytest.raises(r2d2.InputError, match=r"no number 'Wear' .* of other\. It has wear"):
        r2d2.train(settings)


class Renamed(Throttle):
    def step(self, action):
        *results, info = super().step(action)
        return *results, {"wear": info["Wear"]}
