import json
import shutil
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import imageio.v2 as imageio
import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.policy.runtime import BAKE_ABOVE, OnnxRuntime, TensorFlowRuntime
from tests.helpers import ROOT, toy
from tests.parts import pipeline


@pytest.mark.slow
def test_train_reload_score_and_export(capsys):
    settings = {"env.id": "CartPole-v1", "agent.name": "impala", "actors.count": 0}
    preprocessing = {"frame_stack": 3, "normalize_observations": True, "reward_scale": 0.1}
    r2d2.train(settings | {"env": preprocessing, "stop.score": 80}, run_dir="a")
    shutil.move(sorted(Path("a/checkpoints").iterdir())[-1], "alone")
    capsys.readouterr()
    assert main(["eval", "alone", "--episodes=20", "--greedy", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    low, high = result["confidence_interval"]
    assert 60 < low <= result["mean_return"] <= high and result["success_rate"] is None
    assert main(["eval", "alone", "env.time_limit=9", "--episodes=2", "--video=film.mp4"]) == 0
    assert imageio.get_reader("film.mp4").count_frames() == 20

    policy, env = (
        r2d2.load_policy("alone", greedy=True),
        gym.make("CartPole-v1", max_episode_steps=40),
    )
    rows, actions = [], []
    for seed in range(3):
        policy.reset()
        observation, reward, ends = env.reset(seed=seed)[0], 0.0, []
        while not any(ends):
            rows.append((observation, np.float32(reward), not ends))
            actions.append(policy.act(observation, reward))
            observation, reward, *ends, _ = env.step(actions[-1])
    np.savez(
        "inputs.npz",
        **dict(zip(["observation", "reward", "first"], zip(*rows, strict=True), strict=True)),
    )
    assert (
        main(["export", "alone", "--greedy", "--out=policy.onnx"])
        == main(["export", "alone", "--greedy", "--out=saved"])
        == 0
    )
    assert main(["export", "alone", "--out=saved"]) == 2
    subprocess.run([sys.executable, ROOT / "tests/policy/outside.py"], check=True)
    assert np.load("onnx.npy").tolist() == np.load("saved.npy").tolist() == actions
    assert 0.3 < np.mean(actions) < 0.7

    script = "import r2d2, sys; r2d2.load_policy('alone').act([0] * 4); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert not {"ray", "tensorflow"} & set(loaded.stdout.split())


def test_a_large_network_takes_each_new_set_of_weights():
    with pipeline(toy("ALE/Pong-v5", actors__runtime="onnx", actors__envs=1)) as parts:
        graph, flat = parts.graph.first, parts.learner.publisher.flat_weights()
    assert graph.size > BAKE_ABOVE
    inputs = {name: field.zeros(2) for name, field in graph.inputs.items()}
    inputs["observation"] = np.random.default_rng(0).integers(0, 255, (2, 84, 84), np.uint8)
    runtimes, states = [OnnxRuntime(graph), TensorFlowRuntime(graph)], []
    for scale in 1, 0.7:
        for runtime in runtimes:
            runtime.set_weights(flat * scale)
            states.append(runtime.run(inputs)["next_state.core"])
    np.testing.assert_allclose(states[::2], states[1::2], atol=1e-4)
    assert not np.allclose(states[0], states[2], atol=1e-2)


def test_a_graph_that_does_not_convert_runs_in_tensorflow_and_says_so(capsys):
    Path("odd_torso.py").write_text(
        "import keras, tensorflow as tf\n"
        "def torso(shape):\n"
        "    return keras.layers.Lambda(tf.math.bessel_i0e)\n"
    )
    settings = toy("Counting", network__torso="odd_torso.py:torso", stop__updates=2)
    assert r2d2.train(settings | {"actors.runtime": "auto"}, run_dir="a")["updates"] == 2
    assert "Actors will use TensorFlow" in capsys.readouterr().err
    assert r2d2.load_policy("a").act(np.zeros(4)) in (5, 6, 7)
    with pytest.raises(r2d2.InputError, match="does not run in ONNX Runtime"):
        r2d2.train(settings | {"actors.runtime": "onnx"}, run_dir="b")


@pytest.mark.parametrize("name", ["p.tflite", "p.PT", "p.h5", "p.pb"])
def test_a_type_of_file_that_is_not_written_is_refused(name, capsys):
    assert main(["export", str(ROOT / "tests/fixtures/format-3/one"), "--out", name]) == 2
    assert "Give --out p.onnx" in capsys.readouterr().err and not Path(name).exists()
