"""`r2d2 compare`, against SciPy's estimators, which rliable's are defined by."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from r2d2.cli.main import main
from r2d2.monitor.ranking import rate_interval
from tests.tools.test_plot import make_run

CORES = ["gru", "lstm"]


def compared(capsys, *arguments):
    assert main(["compare", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_its_figures_are_the_references(capsys):
    random = np.random.default_rng(0)
    scores = {"gru": random.normal(10, 3, 13).round(), "lstm": random.normal(12, 3, 10).round()}
    for core, own in scores.items():
        for seed, score in enumerate(own):
            make_run(
                f"{core}/{seed:02}", {50: -1, 100: score}, f"seed={seed}", f"network.core={core}"
            )
    result = compared(capsys, "runs/gru", "runs/lstm")
    assert [x["settings"] for x in result["groups"]] == [
        {"network.core": x} for x in ("lstm", "gru")
    ]
    assert not result["warnings"]

    def iqm(x, axis=-1):
        return stats.trim_mean(x, 0.25, axis)

    def chance(x, y, axis=-1):
        return stats.mannwhitneyu(x, y, axis=axis, method="asymptotic").statistic / (13 * 10)

    def interval(statistic, *samples):
        return stats.bootstrap(samples, statistic, method="percentile", rng=1).confidence_interval

    for group in result["groups"]:
        own = scores[group["settings"]["network.core"]]
        assert group["scores"] == own.tolist() and group["iqm"] == pytest.approx(iqm(own))
        assert group["interval"] == pytest.approx(interval(iqm, own), abs=0.2)
    (pair,), both = result["pairs"], (scores["lstm"], scores["gru"])
    assert pair["probability"] == pytest.approx(chance(*both))
    assert pair["interval"] == pytest.approx(interval(chance, *both), abs=0.02)


@pytest.mark.parametrize("wins", [0, 37, 100])
def test_a_win_rates_interval_is_wilsons(wins):
    expected = stats.binomtest(wins, 100).proportion_ci(method="wilson")
    assert rate_interval(wins / 100, 100) == pytest.approx(expected, abs=1e-6)


def test_it_warns_of_what_makes_a_comparison_unfair(capsys):
    make_run("a", {100: 1}, "seed=1")
    make_run("b", {100: 2}, "seed=1")
    make_run("c", {50: 3}, 'env.kwargs.note="\\e[2J"')
    make_run("d", {100: None})
    warnings = " ".join(compared(capsys, "runs")["warnings"])
    for text in "runs/d has no", "repeats a seed", "too few seeds (1)", "unequal: from 50 to 100":
        assert text in warnings
    assert main(["compare", "runs", "--plot", "curves.svg"]) == 0
    printed = capsys.readouterr()
    assert "The chance that 0 beats 1 is 100%" in printed.out and Path("curves.svg").exists()
    assert "\x1b" not in printed.out + printed.err
    assert main(["compare", "runs", "--metric", "train_retrun"]) == 2


def test_across_tasks_scores_are_normalized_and_resampled_within_each(capsys):
    random = np.random.default_rng(0)
    tasks = {"CartPole-v1": 100, "Acrobot-v1": 1}
    raw = {(task, core): unit * random.random(5) for task, unit in tasks.items() for core in CORES}
    for (task, core), own in raw.items():
        for seed, score in enumerate(own):
            varied = f"env.id={task}", f"network.core={core}", f"agent.discount=0.{tasks[task]}1"
            make_run(f"{task}/{core}/{seed}", {100: score}, f"seed={seed}", *varied)
    result = compared(capsys, "runs", "--across", "env.id", "--plot", "a.svg")
    assert sorted(x["label"] for x in result["aggregate"]) == [f"network.core={x}" for x in CORES]

    def normalized(task, core):
        every = np.concatenate([raw[task, other] for other in CORES])
        return (raw[task, core] - every.min()) / np.ptp(every)

    def iqm(*samples, axis=-1):
        return stats.trim_mean(np.concatenate(samples, axis), 0.25, axis)

    for row in result["aggregate"]:
        own = [normalized(task, row["settings"]["network.core"]) for task in tasks]
        expected = stats.bootstrap(own, iqm, method="percentile", rng=1).confidence_interval
        assert row["iqm"] == pytest.approx(iqm(*own))
        assert row["interval"] == pytest.approx(expected, abs=0.02)
    assert Path("a.svg").read_text().count('id="axes_') == 2

    make_run("more", {100: 0}, "env.id=Acrobot-v1", "network.core=none", "agent.discount=0.11")
    assert main(["compare", "runs", "--across", "env.id"]) == 2
    assert "network.core=none has no run with env.id=CartPole-v1" in capsys.readouterr().err


def test_defaults_that_follow_a_varied_setting_are_not_shown(capsys):
    for agent in "ppo", "r2d2":
        make_run(agent, {100: 1}, f"agent.name={agent}")
    groups = compared(capsys, "runs")["groups"]
    assert [x["settings"] for x in groups] == [{"agent.name": "ppo"}, {"agent.name": "r2d2"}]
