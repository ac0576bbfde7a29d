"""Runs that earlier releases stored, with what those releases then did with them."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.policy.policy_set import averaged
from tests.helpers import ROOT
from tests.processes import loopback_only
from tests.processes import r2d2 as command
from tests.run_folders import arrays_of, records, summary

pytestmark = pytest.mark.slow
FIXTURES = ROOT / "tests/fixtures"
EXPECTED = {
    f"{release}/{name}": expected
    for release in ("format-1-agents", "format-2", "format-3")
    for name, expected in json.loads((FIXTURES / release / "expected.json").read_text()).items()
}
WALK = {
    "env.id": "tests.compatibility.simulators:Walk",
    "env.action_repeat": 1,
    "constraints": None,
}
# A new run goes by today's rules.
MENDED = {
    "format-2/switches": {"env.wrappers": []},
    "format-3/batch": {"optimizer.target_kl": 0, "env.mask_key": None},
    "format-3/gaps": WALK,
    "format-3/limit": WALK,
}
every_run = pytest.mark.parametrize("name", EXPECTED)


@every_run
def test_it_scores_the_same_episodes(name):
    returns = r2d2.evaluate(FIXTURES / name, episodes=10, seed=5)["returns"]
    assert returns == pytest.approx(EXPECTED[name]["returns"], rel=1e-4)


@every_run
def test_it_resumes_with_the_losses_that_it_would_have_had(name, capsys):
    began, expected = summary(FIXTURES / name)["updates"], EXPECTED[name]["next_losses"]
    changes = {
        "stop.updates": began + (8 if "format-1" in name else 6),
        "log.every_seconds": 0,
        "eval.episodes": 2,
    }
    if "team" in name:  # Its policies now take a batch's steps in another order.
        changes["optimizer.learning_rate"] = 0  # So its release's losses are of fixed weights too.
    source = shutil.copytree(FIXTURES / name, "far" if "mirror" in name else "a")
    r2d2.train(None, changes, "a", resume=source == "a" or Path(source).resolve().as_uri())
    losses = [x["loss/total"] for x in records("a") if x["updates"] > began and "loss/total" in x]
    assert losses == pytest.approx(expected, rel=2e-3, abs=1e-4)
    added = arrays_of("a").keys() ^ arrays_of(FIXTURES / name).keys()
    assert added <= (set() if "format-3" in name else {"agent.level_moved"})
    assert ("Replay is back" in capsys.readouterr().err) == (FIXTURES / name / "replay").exists()


@every_run
def test_it_starts_another_run(name):
    still = {"optimizer.learning_rate": 0, "stop.updates": 1, "actors.runtime": "tensorflow"}
    still |= {"init.from": FIXTURES / name, "checkpoint.mirror": None, "eval.at_end": False}
    r2d2.train(FIXTURES / name / "config.yaml", still | MENDED.get(name, {}), "a")
    stored = averaged(arrays_of(FIXTURES / name))
    for key in [key for key in stored if key.endswith(("weights.core/0", "weights.vectors/0"))]:
        np.testing.assert_array_equal(arrays_of("a")[key], stored[key])


@pytest.mark.cluster
@pytest.mark.parametrize("release", ["format-1-sweep", "format-2"])
def test_a_sweep_takes_another_seed_and_scores_all_trials_alike(release):
    old = shutil.copytree(FIXTURES / release / "sweep", "sweep") + "/trial-0-seed-1"
    expected = json.loads((FIXTURES / release / "sweep.json").read_text())["returns"]
    assert r2d2.evaluate(old, episodes=10, seed=5)["returns"] == expected
    text = (FIXTURES / release / "sweep.yaml").read_text()
    Path("sweep.yaml").write_text(text.replace("seeds: [1]", "seeds: [1, 2]"))
    before = arrays_of(old)
    command("sweep", "sweep.yaml", "--run-dir=sweep", prefix=loopback_only())
    np.testing.assert_equal(arrays_of(old), before)
    scores = [
        float(row["score"])
        for row in csv.DictReader(Path("sweep/trials.csv").read_text().splitlines())
    ]
    new = summary("sweep/trial-0-seed-2")["eval_return"]
    assert scores == [r2d2.evaluate(old, episodes=20)["mean_return"], new]
