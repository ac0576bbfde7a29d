"""Runs that format 1's release stored, with what that release then did with them."""

import json
import shutil

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from tests.helpers import ROOT, arrays_of, records

STORED = ROOT / "tests/fixtures/format-1-agents"
EXPECTED = json.loads((STORED / "expected.json").read_text())


@pytest.mark.parametrize("name", EXPECTED)
def test_it_scores_the_same_episodes(name, capsys):
    assert main(["eval", str(STORED / name), "--episodes=10", "--seed=5", "--json"]) == 0
    returns = json.loads(capsys.readouterr().out)["returns"]
    assert returns == pytest.approx(EXPECTED[name]["returns"], rel=1e-4)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_resumes_with_the_losses_that_it_would_have_had(name):
    shutil.copytree(STORED / name, "a")
    r2d2.train(None, {"stop.updates": 68, "log.every_seconds": 0}, "a")
    losses = [x["loss/total"] for x in records("a") if x["updates"] > 60 and "loss/total" in x]
    assert losses == pytest.approx(EXPECTED[name]["next_losses"], rel=2e-3, abs=1e-4)
    assert arrays_of("a").keys() == arrays_of(STORED / name).keys()


@pytest.mark.parametrize("name", EXPECTED)
def test_it_starts_another_run(name):
    still = {"optimizer.learning_rate": 0, "stop.updates": 1, "actors.runtime": "tensorflow"}
    r2d2.train(STORED / name / "config.yaml", still | {"init.from": STORED / name}, "a")
    for key in "weights.core/0", "weights.vectors/0":
        np.testing.assert_array_equal(arrays_of("a")[key], arrays_of(STORED / name)[key])
