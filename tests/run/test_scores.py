"""A score is of the weights and of the environment that it names."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.load import load_config
from r2d2.policy.policy_set import averaged
from r2d2.storage import checkpoints
from tests.helpers import ROOT, habit, toy
from tests.processes import overrides
from tests.run_folders import arrays_of, records, scored, summary

# Calling heads pays, so the return tells how far a policy has got, whatever its episodes.
HEADS = """
import gymnasium as gym

class Heads(gym.Env):
    observation_space = action_space = gym.spaces.Discrete(2)

    def __init__(self, pay=%s):
        self.pay = pay

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, self.pay * (action == 1), True, False, {"is_success": action == 1}
"""
SETTINGS = habit("Coin", stop__updates=7, optimizer__learning_rate=0.05, eval__episodes=50)
SETTINGS |= {"env.id": "one/heads.py:Heads", "log.window": 10}


def write(folder, pay):
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "heads.py").write_text(HEADS % pay)
    sys.modules.pop("heads", None)
    sys.path[:] = [x for x in sys.path if not Path(x, "heads.py").exists()]


def best(run):
    return checkpoints.progress_of(checkpoints.best_of(Path(run)))


@pytest.mark.slow
@pytest.mark.parametrize("every", [None, 4])
def test_the_summary_the_best_and_a_comparison_have_the_final_weights(every, capsys):
    write("one", 1)
    result = r2d2.train(SETTINGS | {"eval.every": every}, run_dir="a")
    last_line = capsys.readouterr().err.splitlines()[-1]
    assert last_line == f"The final weights score {result['eval_return']:.4g}."
    assert result["eval_updates"] == 7 and result["eval_return"] > result["train_return"] - 0.3
    assert result["eval_return"] == pytest.approx(scored("a")["mean_return"], abs=0.15)
    assert (best("a")["score"], best("a")["updates"]) == (result["eval_return"], 7)
    assert main(["compare", "a", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["groups"][0]["scores"] == [result["eval_return"]]
    assert r2d2.train(None, [], "a")["eval_return"] == result["eval_return"]


def test_a_run_that_was_stopped_reports_no_older_score_and_is_evaluated_for_a_comparison(capsys):
    def stop(record):
        if record["updates"] == 6:
            Path("a/STOP").touch()

    write("one", 1)
    settings = SETTINGS | {"eval.every": 5, "log.every_seconds": 0, "stop.updates": 9}
    assert r2d2.train(settings, [], "a", [stop])["eval_return"] is None
    assert records("a")[-1]["eval_updates"] == 5
    capsys.readouterr()
    assert main(["compare", "a", "--json"]) == 0
    (score,) = json.loads(capsys.readouterr().out)["groups"][0]["scores"]
    assert score == scored("a", "--episodes=50")["mean_return"]


def test_a_best_policy_by_training_has_to_earn_its_score_at_the_end():
    """Training's simulators stop paying. Evaluation's are new, and still pay."""
    r2d2.train(
        habit("Fickle", stop__updates=70, log__window=4, optimizer__learning_rate=0.02), [], "a"
    )
    assert (
        best("a")["score_of"] == "eval_return" and best("a")["score"] >= summary("a")["eval_return"]
    )


@pytest.mark.slow
@pytest.mark.parametrize("how", ["setting", "edit"])
def test_after_a_change_of_environment_scores_start_anew_and_the_old_best_is_kept(how):
    write("one", 100)
    r2d2.train(SETTINGS | {"stop.score": 60, "stop.updates": 30, "eval.every": 3}, run_dir="a")
    before = best("a")
    assert before["score"] >= 60
    write("one", 1 if how == "edit" else 100)
    change = {"env.kwargs.pay": 1} if how == "setting" else {}
    result = r2d2.train(None, change | {"stop.updates": summary("a")["updates"] + 3}, "a")
    assert result["stopped_by"] == "stop.updates" and result["train_return"] <= 1
    assert best("a")["score"] <= 1
    (earlier,) = Path("a/best").glob("earlier-*")
    assert checkpoints.load(earlier).progress == before


def test_a_simulator_is_known_by_its_content_and_not_by_its_files_name():
    write("one", 1)
    r2d2.train(SETTINGS | {"stop.updates": 1}, run_dir="a")
    write("two", 2)
    other = SETTINGS | {"env.id": "two/heads.py:Heads", "stop.updates": 2}
    for gone in False, True:
        if gone:
            shutil.move("one", "moved")
        with pytest.raises(r2d2.InputError, match=r"holds a run with env\.id"):
            r2d2.train(other, run_dir="a", resume=True)
    write("moved", 1)
    moved = other | {"env.id": "moved/heads.py:Heads"}
    assert r2d2.train(moved, run_dir="a", resume=True)["updates"] == 2


def test_eval_counts_the_episodes_that_it_cut_and_prints_small_rates(capsys):
    Path("caller.py").write_text(
        "import itertools\ncalls = itertools.count()\n"
        "def seldom(observation):\n    return int(next(calls) == 0)\n"
        "def right(observation):\n    return int(observation[0])\n"
    )
    for limit, cut in (10, 0), (9, 5):  # Its episodes end by themselves on their tenth step.
        arguments = "--policy=caller.py:right", f"eval.max_steps={limit}", "--episodes=5"
        result = scored(f"env.id={ROOT}/tests/habits.py:Coin", *arguments)
        assert (result["cut_episodes"], result["mean_return"]) == (cut, limit)
    write("one", 1)
    command = ["eval", "--policy=caller.py:seldom", "env.id=one/heads.py:Heads", "--episodes=200"]
    assert main([*command, "actors.envs=1"]) == 0
    assert "success rate 0.5%" in capsys.readouterr().out


def test_init_from_reads_inputs_and_acts_as_that_run_did():
    made_for = {"env.frame_stack": 3, "env.action_repeat": 2, "env.reward_clip": 0.5}
    r2d2.train(habit("Coin", stop__updates=1) | made_for, run_dir="a")
    r2d2.train(habit("Coin", stop__updates=1, init__from="a"), run_dir="b")
    env = load_config("b/config.yaml").env
    assert (env.frame_stack, env.action_repeat, env.reward_clip) == (3, 2, 0.5)
    assert arrays_of("b")["weights.vectors/0"].shape == (3, 8)


@pytest.mark.parametrize("decay", [1, 0.99999999, {"start": 0.9, "end": 1}])
def test_a_decay_under_which_nothing_moves_is_refused(decay, capsys):
    assert main(["train", *overrides(habit("Coin", optimizer__decay=decay, stop__updates=1))]) == 2
    assert "optimizer.decay" in capsys.readouterr().err


@pytest.mark.parametrize("preset", ["pong-impala", "pong-r2d2", "pong-casa"])
def test_the_papers_presets_do_not_press_fire(preset):
    assert load_config(preset).env.kwargs["use_fire_reset"] is False


def test_a_run_says_that_an_input_never_changes_and_so_does_the_doctor(capsys):
    blind = habit("Coin", {"unit": 0}, stop__env_steps=200)
    r2d2.train(blind, run_dir="a")
    assert "the input observation never changed" in capsys.readouterr().err
    from r2d2.ranks.group import Group
    from r2d2.run.assembly.plan import make_plan
    from r2d2.tools.dry_run import dry_run

    for unit in 0, 1:
        config = load_config(blind | {"env.kwargs": {"unit": unit}})
        found = dry_run(config, Group(), make_plan(config, Group(), "CPU:0"))
        assert ("never changed" in str(found)) == (not unit)


def test_a_best_policy_by_training_has_the_averaged_weights():
    settings = toy(
        "Paid", network__core="none", log__window=4, eval__at_end=False, optimizer__average=1
    )
    settings |= {"stop.updates": 12, "checkpoint.every_seconds": 0, "checkpoint.keep": 99}
    settings |= {"env.id": "tests.problems:Throttle", "optimizer.learning_rate": 0.1}
    r2d2.train(settings, run_dir="a")
    best = checkpoints.load(checkpoints.best_of(Path("a")))
    assert best.progress["score_of"] == "train_return" and best.progress["updates"] > 2
    then = checkpoints.load(
        next(Path("a/checkpoints").glob(f"*-updates-{best.progress['updates']}"))
    )
    for name, values in best.arrays.items():
        np.testing.assert_array_equal(values, averaged(then.arrays)[name])
    assert any((x != then.arrays[name]).any() for name, x in best.arrays.items())


def test_the_papers_preset_restores_the_paper():
    base = {"base": str(ROOT / "configs/_r2d2-as-published.yaml"), "env.id": "CartPole-v1"}
    config = load_config(base)
    agent, sequence = config.agent, config.sequence
    assert (agent.epsilon, agent.target_every, agent.discount, agent.n_steps) == (
        0.4,
        2500,
        0.997,
        5,
    )
    assert (sequence.burn_in, sequence.length, sequence.stride) == (40, 80, 40)
