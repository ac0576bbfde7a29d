"""Whole runs, in the serial placement."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import r2d2
from r2d2.cli.main import main
from r2d2.storage import checkpoints
from tests.helpers import toy
from tests.run_folders import arrays_of, records, summary


@pytest.mark.slow
def test_cartpole_is_learned_scored_and_reloaded(capsys):
    result = r2d2.train("cartpole-impala", ["actors.count=0", "stop.score=200"], run_dir="a")
    assert result == summary("a") and result["stopped_by"] == "stop.score"
    assert result["trained_steps"] / 2 <= result["env_steps"] < 300_000
    assert "steps/s  return" in capsys.readouterr().out
    assert main(["eval", "a", "--episodes", "40", "--json"]) == 0
    scored = json.loads(capsys.readouterr().out)
    assert len(scored["returns"]) == 40 and scored["mean_return"] > 120

    policy, env, steps = r2d2.load_policy("a", seed=0), gym.make("CartPole-v1"), 0
    for seed in range(10):
        policy.reset()
        observation, reward, ends = env.reset(seed=seed)[0], 0.0, []
        while not any(ends):
            observation, reward, *ends, _ = env.step(policy.act(observation, reward))
            steps += 1
    assert steps > 1200

    events = EventAccumulator("a/tensorboard").Reload()
    wanted = """return/train loss/total loss/policy loss/value policy/entropy policy/lag queue/fill
        optimizer/gradient_norm value/explained_variance memory/learner_mb time/train
        time/waiting_for_data speed/env_steps_per_second"""
    assert set(wanted.split()) <= set(events.Tags()["scalars"])
    last = events.Scalars("return/train")[-1]
    assert (last.step, last.value) == (result["env_steps"], pytest.approx(result["train_return"]))
    assert b"id: CartPole-v1" in events.Tensors("config")[0].tensor_proto.string_val[0]
    assert "Unstage" in {node.op for node in events.Graph().node}


@pytest.mark.slow
def test_a_seed_gives_the_same_bits():
    changes = {"queue.kind": "shuffle", "mix.fresh": 0.5}
    for name, seed in ("a", 1), ("b", 1), ("c", 2):
        r2d2.train(toy("CartPole-v1", seed=seed, stop__updates=12) | changes, run_dir=name)
    np.testing.assert_equal(arrays_of("a"), arrays_of("b"))
    assert not np.array_equal(arrays_of("a")["weights.core/0"], arrays_of("c")["weights.core/0"])


@pytest.mark.slow
def test_resume():
    settings = toy("Counting", stop__updates=6, log__every_seconds=0, checkpoint__every_seconds=0)
    r2d2.train(settings, run_dir="old")
    with pytest.raises(r2d2.InputError, match="already holds a run"):
        r2d2.train(settings, run_dir="old")
    shutil.move("old", "a")
    with pytest.raises(r2d2.InputError, match=r"network\.core_size cannot change"):
        r2d2.train(None, ["network.core_size=9"], "a")
    # As if killed after update 4, and near the limit of 32 bits.
    fourth, fifth, sixth = checkpoints.listed(Path("a/checkpoints"))
    shutil.rmtree(fifth), shutil.rmtree(sixth)
    manifest = json.loads((fourth / "checkpoint.json").read_text())
    manifest["progress"]["trained_steps"] = 2**31 - 5
    (fourth / "checkpoint.json").write_text(json.dumps(manifest))

    assert main(["train", "--resume", "a", "stop.updates=9"]) == 0
    assert [record["updates"] for record in records("a")] == list(range(1, 10))
    assert summary("a")["trained_steps"] > 2**31 and arrays_of("a")["optimizer.0"] == 9
    logged = EventAccumulator("a/tensorboard").Reload().Scalars("progress/updates")
    assert [event.value for event in logged] == list(range(1, 10))


@pytest.mark.slow
def test_callbacks_see_the_stream_and_stop_it_and_the_folder_is_locked():
    settings, seen = toy("Counting", log__every_seconds=0, eval__every=2, eval__episodes=5), []

    def callback(record):
        with pytest.raises(r2d2.InputError, match="Another run is using"):
            r2d2.train(settings, run_dir="a", resume=True)
        seen.append(record)
        return record["eval_return"] is not None

    assert r2d2.train(settings, run_dir="a", callbacks=[callback])["stopped_by"] == "request"
    assert seen == records("a") and any("evaluation/info/final_step" in record for record in seen)
    assert seen[-1]["eval_return"] != seen[-1]["train_return"]


def test_a_lasting_nan_stops_the_run_with_good_arrays_of():
    settings = toy("Faulty", env__kwargs={"fault": "huge"}, learner__max_skips=3)
    with pytest.raises(r2d2.RunError, match="not finite in 3 updates"):
        r2d2.train(settings, run_dir="a")
    assert summary("a")["skipped_updates"] >= 3
    assert all(np.isfinite(array).all() for array in arrays_of("a").values())


@pytest.mark.slow
def test_logged_episodes_serve_as_prefill_and_demonstrations_and_weights_carry_over():
    first = r2d2.train(toy("Counting", stop__updates=20, log__episodes=True), run_dir="a")
    assert first["episodes"] - 4 <= len(list(Path("a/episodes").glob("*.npz"))) <= first["episodes"]
    settings = toy("Counting", agent__name="r2d3", demos__path="a/episodes", demos__ratio=0.5)
    settings |= {"replay.prefill": "a/episodes", "replay.min_fill": 300, "init.from": "a"}
    result = r2d2.train(settings | {"stop.updates": 30, "optimizer.learning_rate": 0}, run_dir="b")
    record = records("b")[-1]
    assert result["env_steps"] < 300 < record["replay/steps"]
    assert 0.35 < record["demos/share"] < 0.65 and record["demos/error"] > 0
    for name in "weights.core/0", "agent.target/core/0":
        np.testing.assert_array_equal(arrays_of("b")[name], arrays_of("a")["average.core/0"])


def test_a_replay_that_cannot_fit_is_refused_with_its_size():
    with pytest.raises(r2d2.InputError, match=r"needs [\d,.]+ GB"):
        r2d2.train(toy("Frames", agent__name="r2d2", replay__capacity=1e12), run_dir="a")
    assert not Path("a").exists()


def test_a_profile_is_traced_on_request():
    r2d2.train(toy("Counting", network__core="none", stop__updates=13, log__profile=2), run_dir="a")
    (trace,) = Path("a/tensorboard/plugins/profile").glob("*/*.xplane.pb")
    assert b"Unstage" in trace.read_bytes()
