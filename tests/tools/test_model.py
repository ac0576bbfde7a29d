"""A live model in Python."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import r2d2
from r2d2.config.environment import EnvSettings
from r2d2.data.spaces import describe
from r2d2.policy import batches
from r2d2.policy.runtime import import_onnxruntime
from r2d2.run.session import Session
from tests.helpers import ROOT, TINY
from tests.processes import loopback_only, need_package
from tests.run_folders import records

SMALL = {key: x for key, x in TINY.items() if key != "agent.name"}
# It learns the task below.
LEARNING = {"actors.count": 0, "learner.xla": False, "sequence.length": 8, "agent.discount": 0.5}


def recall(pay=1):
    """A class that has no importable name, as in a notebook."""

    class Recall(gym.Env):
        observation_space = spaces.Discrete(3)
        action_space = spaces.Discrete(2)

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            self.cue, self.time = self.np_random.integers(2), 0
            return self.cue, {}

        def step(self, action):
            self.time += 1
            return 2, pay * (self.time == 2 and action == self.cue), self.time == 2, False, {}

    return Recall


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    with r2d2.Model("ppo", recall(8), LEARNING, tmp_path_factory.mktemp("model") / "a") as model:
        return model.learn(15_000).learn(15_000)


@pytest.mark.slow
def test_it_goes_on_without_a_second_start_and_predicts_with_memory(learned):
    assert len(json.loads((learned.run_dir / "starts.json").read_text())) == 1
    assert 30_000 <= learned.summary["env_steps"] < 32_000
    assert learned.history.env_steps.is_monotonic_increasing
    assert learned.plot("train_return").axes[0].lines[0].get_ydata()[-1] > 7
    _, state = learned.predict(np.array([0, 1, 1]), deterministic=True)
    actions, _ = learned.predict([2, 2, 0], state, [False, False, True], deterministic=True)
    assert actions.shape == (3,) and actions[:2].tolist() == [0, 1]
    action, _ = learned.predict(2, learned.predict(1)[1], deterministic=True)
    assert action == 1 and np.ndim(action) == 0
    with pytest.raises(r2d2.InputError, match="state is not this policy's for 2"):
        learned.predict([2, 2], state)

    # Values are in the task's units, in Python and in an export.
    assert learned.inspect(0)["value"] == pytest.approx(0.5 * 8, abs=0.5)
    found = learned.inspect([2, 2, 2], state)
    assert found["value"] == pytest.approx([8] * 3, abs=0.8)
    np.testing.assert_allclose(found["probabilities"], [[1, 0], [0, 1], [0, 1]], atol=0.1)
    learned.export("a.onnx", inspect=True)
    session = import_onnxruntime().InferenceSession("a.onnx")
    types = {"tensor(float)": np.float32, "tensor(int32)": np.int32, "tensor(int64)": np.int64}
    inputs = {
        x.name: np.zeros([1, *x.shape[1:]], types.get(x.type, bool)) for x in session.get_inputs()
    }
    (value,) = session.run(["value"], inputs | {"first": np.array([True])})
    assert value[0] == pytest.approx(learned.inspect(0)["value"], abs=1e-4)


@pytest.mark.slow
def test_stable_baselines_scores_it_as_eval_does(learned):
    need_package("stable_baselines3")
    from stable_baselines3.common.evaluation import evaluate_policy
    from stable_baselines3.common.vec_env import DummyVecEnv

    theirs, _ = evaluate_policy(learned, DummyVecEnv([recall(8)] * 3), 60, warn=False)
    assert theirs == learned.evaluate(60, settings={"eval.greedy": True})["mean_return"] == 8


@pytest.mark.slow
def test_a_copy_needs_its_simulator_only_to_play(learned, monkeypatch):
    learned.save("copy")
    monkeypatch.setattr("r2d2.user_code.in_memory.held", {})
    assert not any(b"<locals>" in x.read_bytes() for x in Path("copy").rglob("*") if x.is_file())
    bare = r2d2.Model.load("copy")
    assert bare.predict(2, bare.predict(1)[1], deterministic=True)[0] == 1
    with pytest.raises(r2d2.InputError, match="was given in Python"):
        bare.evaluate(2)
    with r2d2.Model.load("copy", recall(8)) as model:
        assert model.learn(1000).summary["env_steps"] > learned.summary["env_steps"]
    assert model.summary["eval_return"] > 7


def test_stretches_and_an_interrupt_give_the_weights_of_one_run(monkeypatch):
    def interrupt_once(session):
        monkeypatch.setattr(Session, "updated", updated)
        os.kill(os.getpid(), signal.SIGINT)

    updated = Session.updated
    settings = SMALL | {"log.every_seconds": 0}
    with r2d2.Model("impala", recall(), settings, "a") as model:
        with pytest.raises(r2d2.InputError, match="Call learn first"):
            model.predict(0)
        model.learn(100)
        monkeypatch.setattr(Session, "updated", interrupt_once)
        with pytest.raises(KeyboardInterrupt):
            model.learn(10**6)
        model.learn(100)
    source = settings | {"agent.name": "impala", "env.id": recall()}
    source |= {"network.previous_reward": False, "stop.updates": model.summary["updates"]}
    r2d2.train(source, run_dir="b")
    losses = [[x["loss/value"] for x in records(run) if "loss/value" in x] for run in "ab"]
    assert losses[0] == losses[1] and len(losses[0]) > 10


def test_mistakes_are_named_before_anything_starts():
    lock = threading.Lock()
    for arguments, message in [
        (("ppo", recall()()), r"built already .* lambda: Recall\(\)"),
        (("ppo", lambda: lock), "cannot be sent to the actors"),
        (("pop", "CartPole-v1"), "Did you mean 'ppo'"),
    ]:
        with pytest.raises(r2d2.InputError, match=message):
            r2d2.Model(*arguments)
    with pytest.raises(r2d2.InputError, match="whole number of steps"):
        r2d2.Model("ppo", "CartPole-v1").learn(0.5)


def test_a_dict_is_one_observation_or_a_batch_by_its_shapes():
    settings = EnvSettings()
    space = spaces.Dict(at=spaces.Box(0, 9, (2,)), action_mask=spaces.MultiBinary(2))
    spec = describe(space, spaces.Discrete(2), settings)
    one = {"at": np.zeros(2), "action_mask": np.array([0, 1])}
    stacked = {name: np.stack([x] * 2) for name, x in one.items()}
    for given, count in (one, 1), (stacked, 2), ([one] * 3, 3):
        seen = batches.seen_by(spec, settings, given, True, 0, None)
        np.testing.assert_equal(seen.observations, [one] * count)
        np.testing.assert_equal(seen.masks, [[0, 1]] * count)
    with pytest.raises(r2d2.InputError, match="episode_start has 3 entries for 2"):
        batches.seen_by(spec, settings, stacked, [True] * 3, 0, None)


@pytest.mark.cluster
def test_the_notebook_runs_in_a_kernel():
    source = ROOT / "examples/recall.ipynb"
    command = [sys.executable, "-m", "jupyter", "execute", "--output", Path("done").resolve()]
    Path(source.name).write_text(source.read_text())
    subprocess.run([*loopback_only(), *command, source.name], check=True)
    *_, trained, _, scored, drawn = json.loads(Path("done.ipynb").read_text())["cells"]
    bars = [
        x["data"]["text/html"] for x in trained["outputs"] if x["output_type"] == "display_data"
    ]
    assert '<progress value="1.000">' in "".join(bars[0]) and Path("recall.onnx").exists()
    assert float("".join(scored["outputs"][-1]["data"]["text/plain"])) > 0.9
    assert "image/png" in drawn["outputs"][0]["data"]
