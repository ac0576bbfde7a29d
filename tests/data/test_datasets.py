import json
import pickle
from pathlib import Path

import gymnasium as gym
import minari
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import r2d2
from r2d2.config.environment import EnvSettings
from r2d2.config.experience import DemoSettings
from r2d2.config.load import load_config
from r2d2.data.cutter import cut_episode
from r2d2.data.datasets import read_episodes
from r2d2.envs.choose import make_streams
from r2d2.errors import InputError
from r2d2.tools.record import record_of
from tests.helpers import toy
from tests.parts import segment_spec
from tests.run_folders import records

SPEC = segment_spec()


def fields(steps=4, **changes):
    good = {
        "observations": np.arange(3 * steps + 3).reshape(-1, 3),
        "actions": np.arange(steps) % 4,
        "rewards": np.ones(steps),
        "terminations": np.arange(steps) == steps - 1,
    }
    return {name: value for name, value in (good | changes).items() if value is not None}


def read(path=".", settings=None, spec=SPEC.env, **options):
    return list(read_episodes(Path(path), spec, settings or EnvSettings(), DemoSettings(**options)))


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("sprung"),)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"observations": np.zeros((4, 3))}, "observations has 4 entries where 5"),
        ({"observations": np.zeros((5, 2))}, r"observations has shape \(2,\)"),
        ({"rewards": [1, 1, np.nan, 1]}, "rewards holds NaN or infinity at step 2"),
        ({"actions": [0, 1, 2, 4]}, "actions is outside"),
        ({"actions": [0, 1, 2, 0.5]}, "actions holds 0.5, which its declared type int64"),
        ({"actions": None}, "actions is missing"),
        ({"terminations": [0, 1, 0, 1]}, "terminations is true at step 1"),
        ({"rewards": np.array([Trap()] * 4)}, "rewards holds pickled objects"),
    ],
)
def test_a_bad_episode_is_named_with_its_file_and_field(change, message):
    np.savez("9.npz", **fields())
    np.savez("10.npz", **fields(**change))
    with pytest.raises(InputError, match=f"10.npz, episode 1: {message}"):
        read()
    assert len(read(limit=1)) == 1 and not Path("sprung").exists()


def test_a_pickle_is_not_loaded():
    Path("a.npz").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(InputError, match=r"not an \.npz"):
        read()
    assert not Path("sprung").exists()


@given(st.data())
def test_a_cut_or_changed_file_is_refused_or_read_right(tmp_path_factory, data):
    file = tmp_path_factory.mktemp("episode") / "a.npz"
    np.savez_compressed(file, **fields())
    content = bytearray(file.read_bytes())
    at = data.draw(st.integers(0, len(content) - 1))
    content[at] ^= 0xFF
    file.write_bytes(content[:at] if data.draw(st.booleans()) else content)
    try:
        (episode,) = read(file)
    except InputError as error:
        assert "a.npz, episode 0" in str(error)
    else:
        np.testing.assert_array_equal(episode.observations["observation"], fields()["observations"])


@pytest.mark.parametrize("steps", [1, 5, 6, 7, 20])
def test_every_step_of_a_short_or_long_episode_is_trained_on(steps):
    np.savez("a.npz", **fields(steps))
    segments = cut_episode(SPEC, read()[0].rows(SPEC.env), 0)
    assert SPEC.steps_taken(segments) == steps and not segments["state"].any()


def test_a_time_limit_applies_and_an_action_repeat_is_refused():
    np.savez("a.npz", **fields())
    (episode,) = read(settings=EnvSettings(time_limit=2))
    assert len(episode.rewards) == 2 and not episode.terminated
    with pytest.raises(InputError, match=r"env\.action_repeat"):
        read(settings=EnvSettings(action_repeat=2))
    assert read(settings=EnvSettings(action_repeat=2), preprocessed=True)


@pytest.mark.parametrize(
    "env", ["ALE/Pong-v5", "MiniGrid-Empty-5x5-v0", "Taxi-v4", "Blackjack-v1", "Pendulum-v1"]
)
def test_both_formats_hold_the_same_episodes_and_minari_opens_ours(env):
    config = load_config(toy(env, env__time_limit=12))
    returns = [record_of(config, 3, 0, Path(kind), kind) for kind in ("npz", "minari")]
    spec = make_streams(config.env, [0], 0).spec
    plain, stored = (read(kind, config.env, spec) for kind in ("npz", "minari"))
    for ours, theirs in zip(plain, stored, strict=True):
        np.testing.assert_equal(tuple(ours), tuple(theirs))
    dataset = minari.MinariDataset("minari/data")
    assert [episode.rewards.sum() for episode in dataset] == pytest.approx(returns[1])
    assert dataset.storage.metadata["algorithm_name"] == "uniformly random"
    with pytest.raises(InputError, match="already exists"):
        record_of(config, 1, 0, Path("minari"), "minari")


@pytest.fixture
def collected(monkeypatch, tmp_path):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    env = minari.DataCollector(gym.make("CartPole-v1"))
    for seed in range(10):
        observation, done = env.reset(seed=seed)[0], False
        while not done:
            observation, _, *ends, _ = env.step(int(observation[2] > 0))
            done = any(ends)
    with pytest.warns(UserWarning):  # Of the authorship that it is not given.
        env.create_dataset("lean-v0", algorithm_name="push toward the lean")
    return tmp_path / "lean-v0"


def test_a_dataset_from_minaris_collector_trains_offline(collected):
    settings = toy("CartPole-v1", agent__name="bc", demos__path=str(collected), stop__updates=150)
    r2d2.train(settings | {"optimizer.learning_rate": 0.03, "log.every_seconds": 0.1}, run_dir="a")
    losses = [record["validation/loss"] for record in records("a")]
    assert losses[-1] < 0.3 < losses[0]
    assert records("a")[-1]["env_steps"] == 0
    assert len(json.loads(Path("a/starts.json").read_text())[0]["datasets"][str(collected)]) == 64


def test_a_wrong_cut_or_dangerous_minari_dataset_is_refused(collected):
    with pytest.raises(InputError, match=r"the dataset has observations box\[4\]"):
        read(collected)
    spec, data = make_streams(EnvSettings("CartPole-v1"), [0], 0).spec, collected / "data"
    (data / "main_data.hdf5").write_bytes((data / "main_data.hdf5").read_bytes()[:9000])
    with pytest.raises(InputError, match=r"main_data\.hdf5, episode 0: cannot be read"):
        read(collected, spec=spec)
    metadata = json.loads((data / "metadata.json").read_text())
    del metadata["action_space"]
    (data / "metadata.json").write_text(json.dumps(metadata))
    with pytest.raises(InputError, match="states no spaces"):
        read(collected, spec=spec)
