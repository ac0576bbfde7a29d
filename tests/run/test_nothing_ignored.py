"""Whatever the user gives is used, or named."""

import shutil
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.load import load_config
from r2d2.config.yaml_reader import read
from tests.helpers import ROOT, habit, toy
from tests.processes import overrides
from tests.run_folders import records, scored

FADING = habit("Coin", {"offset": 500}, stop__env_steps=4000, network__hidden=[16])
FADING["optimizer.learning_rate"] = {"start": 0.03, "end": 0}


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learned") / "run"
    r2d2.train(FADING, run_dir=folder)
    return folder


@pytest.fixture
def run(learned):
    return Path(shutil.copytree(learned, "a"))


@pytest.mark.slow
def test_a_run_from_anothers_weights_reads_inputs_as_that_did(learned, capsys):
    still = FADING | {"init.from": learned, "optimizer.learning_rate": 0, "stop.env_steps": 1}
    del still["network.hidden"]
    r2d2.train(still, run_dir="b")
    assert "As in init.from: network.hidden=[16]" in capsys.readouterr().err
    assert scored("b")["mean_return"] > 9
    with pytest.raises(r2d2.InputError, match=r"env\.normalize_observations"):
        r2d2.train(still | {"env.normalize_observations": False}, run_dir="c")


def test_a_longer_run_stretches_its_schedules_and_never_trains_at_a_rate_of_0(run, capsys):
    with pytest.raises(r2d2.InputError, match="learning_rate is 0 after 4,000"):
        r2d2.train(None, ["stop.env_steps=5000", "optimizer.learning_rate.steps=4000"], run)
    r2d2.train(None, ["stop.env_steps=5000", "log.every_seconds=0"], run)
    assert "stretched to the new limit, 5,000" in capsys.readouterr().err
    record = records(run)[-20]
    expected = 0.03 * (1 - record["env_steps"] / 5000)
    assert record["schedule/optimizer.learning_rate"] == pytest.approx(expected) and expected > 0


def test_a_stored_run_keeps_its_settings_under_a_config_that_is_read_again():
    run = Path(shutil.copytree(ROOT / "tests/fixtures/format-1-agents/impala", "a"))
    before = read(run / "config.yaml", [])
    short = {"env.id": before["env"]["id"], "agent.name": "impala", "stop.updates": 61}
    r2d2.train(short | {"agent.discount": 0.5}, run_dir=run, resume=True)
    r2d2.train(short | {"stop.updates": 62}, run_dir=run, resume=True)
    after = read(run / "config.yaml", [])
    assert after["agent"]["discount"] == 0.99  # What the config has stopped saying is undone.
    assert not (after["env"]["normalize_rewards"] or after["network"]["skip"])
    for section in "network", "optimizer", "learner":
        assert before[section].items() <= after[section].items()


def test_a_run_that_makes_no_update_is_no_success():
    replaying = toy("Counting", agent__name="r2d2", replay__min_fill=1000)
    with pytest.raises(r2d2.InputError, match=r"not above replay\.min_fill"):
        r2d2.train(replaying | {"stop.env_steps": 900}, run_dir="a")
    with pytest.raises(r2d2.RunError, match=r"stop\.episodes before its first update"):
        r2d2.train(replaying | {"stop.episodes": 3}, run_dir="a")


def test_a_resume_refuses_other_action_bounds():
    def rescaled(bound):
        return [{"gymnasium.wrappers:RescaleAction": {"min_action": -bound, "max_action": bound}}]

    r2d2.train(toy("Pendulum-v1", env__wrappers=rescaled(1), stop__updates=1), run_dir="a")
    with pytest.raises(r2d2.InputError, match=r"from \[-1.0\] to \[1.0\].*from \[-100.0\]"):
        r2d2.train(None, {"env.wrappers": rescaled(100), "stop.updates": 2}, "a")


def test_eval_uses_or_refuses_each_override(learned, capsys):
    assert len(scored(learned, "eval.episodes=7")["returns"]) == 7
    noisy = "env.kwargs.unit=0"
    assert scored(learned, noisy, "eval.seed=4") == scored(learned, noisy, "--seed=4")
    assert scored(learned, noisy, "eval.seed=4") != scored(learned, noisy)
    for given in "env.frame_stack=2", "env.reward_scale=2", "eval.every=1", "actors.count=2":
        assert main(["eval", str(learned), given]) == 2
        assert given.split("=")[0] in capsys.readouterr().err
    assert main(["eval", str(learned), "eval.episodes=7", "--episodes=8"]) == 2


def test_text_stays_text_and_a_lost_value_is_named():
    for text in "#ff0000", "room #4":
        config = load_config("cartpole-impala", [f"env.kwargs.name={text}"])
        assert config.env.kwargs == {"name": text}
    with pytest.raises(r2d2.InputError, match="shell variable"):
        load_config("cartpole-impala", ["stop.env_steps="])
    for line, message in ("env.kwargs.color: #ff0000", "in quotes"), ("stop.seconds:", "a number"):
        Path("a.yaml").write_text(f"base: cartpole-impala\n{line}\n")
        with pytest.raises(r2d2.InputError, match=f"a.yaml:2: .*{message}"):
            load_config("a.yaml")


@pytest.mark.slow
def test_a_run_reopens_any_config_that_it_accepts():
    heights = np.random.default_rng(0).random((150, 150)).tolist()
    settings = habit("Odd", {"habit": "", "options": {"heights": heights}}, stop__updates=1)
    r2d2.train(settings, run_dir="a")
    assert scored("a", "--episodes=1")["mean_length"] == 10
    with pytest.raises(r2d2.InputError, match="over 4 MiB"):
        r2d2.train(habit("Odd", {"habit": "x" * 2**22}), run_dir="b")


@pytest.mark.parametrize(
    ("changes", "named"),
    [
        ({"network.core_size": 64_000}, "network.core_size"),
        ({"learner.batch_size": 32e6}, "learner.batch_size"),
        ({"sequence.length": 1e7}, "sequence.length"),
        ({"actors.envs": 1e6}, "actors.envs"),
        ({"learner.batch_size": 60_000, "sequence.length": 20_000}, "GB.*sequence.length"),
    ],
)
def test_a_size_past_a_limit_is_refused_by_name(changes, named):
    with pytest.raises(r2d2.InputError, match=named):
        r2d2.train(toy("Counting", network__core_size=4096) | changes, run_dir="a")
    assert not Path("a").exists()


def cloning(**settings):
    return toy("Pendulum-v1", agent__name="bc", demos__path="demos", stop__updates=1, **settings)


def test_demonstrations_are_counted_and_their_actions_checked(capsys):
    Path("demos").mkdir()
    Path("demos/notes.txt").touch()
    episode = {"observations": np.zeros((4, 3)), "rewards": np.ones(3), "terminations": [False] * 3}
    episode["infos"] = np.array([{"unused": 1}] * 3)
    np.savez("demos/0.npz", **episode, actions=np.full((3, 1), 2.01))
    r2d2.train(cloning(), run_dir="a")
    said = capsys.readouterr().err
    assert "Loaded 1 episodes with 3 steps and a mean return of 3" in said and "notes.txt" in said
    np.savez("demos/1.npz", **episode, actions=[[0], [90], [0]])
    with pytest.raises(
        r2d2.InputError, match="holds 90 at step 1, far outside its Box from -2 to 2"
    ):
        r2d2.train(cloning(), run_dir="b")


@pytest.mark.filterwarnings("ignore")
def test_a_minari_datasets_own_wrappers_must_be_the_runs(monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(Path().resolve()))
    env = gym.wrappers.ClipReward(gym.make("Pendulum-v1", max_episode_steps=5), -1, 0)
    collector = minari.DataCollector(env)
    collector.reset(seed=0)
    for _ in range(5):
        collector.step(np.zeros(1, np.float32))
    collector.create_dataset("clipped-v0")
    Path("clipped-v0").rename("demos")
    with pytest.raises(r2d2.InputError, match="ClipReward"):
        r2d2.train(cloning(), run_dir="a")
    same = {"gymnasium.wrappers:ClipReward": {"min_reward": -1, "max_reward": 0}}
    assert main(["train", *overrides(cloning(env__wrappers=[same])), "--run-dir=a"]) == 0
