"""What R2D2 gets on an Atari game."""

import pytest
import yaml

import r2d2
from r2d2.config.hardware import Hardware
from r2d2.config.load import load_config
from r2d2.config.stored import as_trained
from r2d2.envs.choose import make_streams
from r2d2.run.start.request import checked_config
from tests.helpers import toy

BOXING = {"env.id": "ALE/Boxing-v5", "agent.name": "r2d2"}


def pictures(config):
    return config.env.frame_size, config.network.torso


@pytest.mark.parametrize("game", ["ALE/Boxing-v5", "ale_py:ALE/Pong-v5", "PongNoFrameskip-v4"])
def test_a_cpu_gets_small_frames_and_short_sequences(game):
    config = load_config(BOXING | {"env.id": game})
    assert pictures(config) == (42, "tiny") and config.sequence.length == 8
    frames = make_streams(config.env, range(2), 0).reset([0, 1])["observation"]
    assert frames.shape == (2, 42, 42) and frames.std() > 0


def test_a_gpu_gets_larger_ones_and_a_stored_config_keeps_its_own():
    gpu = Hardware(cores=16, gpu=True)
    large, small = load_config(BOXING, hardware=gpu), load_config(BOXING)
    assert pictures(large) == (84, "auto") and large.network.core_size == 512
    assert load_config(large.portable()).to_dict() == large.to_dict()
    assert load_config(small.portable(), hardware=gpu).to_dict() == small.to_dict()


def test_a_config_of_format_3_takes_none_of_the_newer_defaults(tmp_path):
    stored = load_config(BOXING).portable() | {"format": 3}
    for key in "frame_size", "terminal_on_life_loss", "format", "exempt":
        del stored["env"][key]
    del stored["agent"]["widening"]
    file = tmp_path / "config.yaml"
    file.write_text(yaml.safe_dump(stored))
    (tmp_path / "starts.json").write_text("[]")
    repeated = load_config(str(file))
    env = repeated.env
    assert repeated.agent.widening == 0
    assert (env.frame_size, env.terminal_on_life_loss) == (84, False)
    assert as_trained(file.read_text())["env"]["frame_size"] == 84


@pytest.mark.parametrize(
    "change",
    [{"env.id": "CartPole-v1"}, {"agent.name": "ppo"}, {"replay.prefill": "recorded"}],
)
def test_other_tasks_other_agents_and_recordings_keep_the_usual_frames(change):
    assert pictures(load_config(BOXING | change)) == (84, "auto")


def test_the_papers_preset_takes_any_game_and_keeps_its_settings():
    config = load_config("pong-r2d2", {"env.id": "ALE/Boxing-v5"})
    assert pictures(config) == (84, "dqn") and config.network.previous_action
    assert (config.sequence.length, config.agent.target_every) == (80, 2500)


@pytest.mark.parametrize("preset", ["pong-r2d2", "pong-cpu-r2d2"])
def test_a_preset_keeps_its_own_agent_and_four_frames(preset):
    config = load_config(preset)
    assert config.agent == load_config(preset, {"env.id": "CartPole-v1"}).agent
    assert config.agent.widening == 0
    assert config.env.frame_stack in (None, 4)
    assert not config.env.terminal_on_life_loss


def test_a_lost_life_is_terminal_unless_recordings_could_not_say_so():
    assert load_config(BOXING).env.terminal_on_life_loss
    assert not load_config(BOXING | {"replay.prefill": "recorded"}).env.terminal_on_life_loss


def test_attention_still_gets_sequences_as_long_as_its_window():
    config = load_config(BOXING | {"network.core": "attention"})
    assert config.sequence.length == min(config.network.reach, 64) > 8


@pytest.mark.parametrize(
    ("key", "value"), [("env.frame_size", 42), ("env.terminal_on_life_loss", True)]
)
def test_a_setting_for_atari_is_refused_where_it_would_do_nothing(key, value):
    with pytest.raises(r2d2.InputError, match=f"{key} is for Atari"):
        checked_config(toy("CartPole-v1") | {key: value}, (), Hardware())


@pytest.mark.slow
def test_another_agent_that_starts_from_a_run_sees_its_frames(tmp_path):
    short = {"stop.updates": 1, "actors.count": 0, "eval.at_end": False}
    r2d2.train(BOXING | short | {"replay.min_fill": 500}, run_dir="first")
    second = BOXING | short | {"agent.name": "a2c", "init.from": "first", "init.parts": ["torso"]}
    r2d2.train(second | {"actors.total_envs": 2, "learner.batch_size": 2}, run_dir="second")
    stored = as_trained((tmp_path / "second/config.yaml").read_text())
    assert (stored["env"]["frame_size"], stored["network"]["torso"]) == (42, "tiny")
