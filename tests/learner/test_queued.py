"""The step and the loop as a GPU gets them, run on the CPU."""

import threading
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.config.load import load_config
from r2d2.learner.stages import Execution, Stages
from r2d2.learner.step import TrainStep
from r2d2.pipeline.mixer import Mixed
from r2d2.pipeline.stage import Stager
from r2d2.ranks.group import Group
from r2d2.run.assembly.plan import Plan
from r2d2.storage import checkpoints
from tests.helpers import toy
from tests.parts import pipeline, shake
from tests.run_folders import arrays_of, records

CASES = {
    "impala": toy("Counting", env__normalize_observations=True),
    "r2d2": toy("Frames", agent__name="r2d2", agent__target_every=2, sequence__burn_in=2)
    | {"network.core": "gru", "env.kwargs": {"side": 128}, "network.torso": "mlp"},
    "ppo": toy("Counting", agent__name="ppo", learner__epochs=1, learner__minibatches=2),
}


def as_on_a_gpu(parts, settings):
    stager = Stager(parts.stager.spec, 4, "CPU:0", one_copy=True)
    shared = (
        parts.state,
        parts.step.stages.objective,
        stager,
        Group(),
        load_config(settings).learner,
    )
    return stager, TrainStep(Stages(*shared, Execution(xla=False, queued=True), 0))


def ops_of(function):
    definition = function.graph.as_graph_def()
    inner = [node for own in definition.library.function for node in own.node_def]
    return [node.op for node in (*definition.node, *inner)]


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_it_makes_the_same_updates_with_no_branch_and_one_tensor_each_way(name):
    settings = CASES[name] | {"optimizer.name": "sgd"}
    with pipeline(settings, lambda state: shake(state, 0.01)) as parts:
        good = parts.learner.actors.next_rollout(0).segments
        first, found = parts.state.save(), []
        stager, queued = as_on_a_gpu(parts, settings)
        for own, step in (parts.stager, parts.step), (stager, queued):
            parts.state.restore(first)
            for segments in good, good | {"reward": good["reward"] * np.nan}, good, good:
                own.stage(Mixed.of(segments))
                update = step()
            found.append(parts.state.save() | update.sums | {"priorities": update.priorities})
    assert found[0]["updates"] == 3
    for key, value in found[0].items():
        np.testing.assert_allclose(found[1][key], value, rtol=1e-3, atol=1e-5, err_msg=key)
    ops = ops_of(queued.concrete)
    assert not {"If", "StatelessIf", "StatelessWhile"} & set(ops) and ops.count("While") == (
        name == "ppo"
    )
    assert "If" in ops_of(parts.step.concrete)
    assert len(queued.concrete.outputs) == len(stager.parts) == 1
    assert stager.parts[0].nbytes < 1.01 * sum(
        x.nbytes for x in stager.arrays(stager.latest).values()
    )


def test_the_next_update_starts_before_the_last_ones_result_is_in(monkeypatch):
    events, launch, read = [], TrainStep.launch, TrainStep._result_from
    launched = [threading.Event() for _ in range(7)]

    def launching(self):
        events.append("launch")
        launched[events.count("launch") - 1].set()
        return launch(self)

    def reading(self, result):
        number = events.count("read")
        assert number == 5 or launched[number + 1].wait(20)
        events.append("read")
        return read(self, result)

    monkeypatch.setattr(Plan, "on_gpu", True)
    monkeypatch.setattr(TrainStep, "launch", launching)
    monkeypatch.setattr(TrainStep, "_result_from", reading)
    summary = r2d2.train(toy("Counting", stop__updates=6, network__core="none"), run_dir="a")
    assert events[:2] == ["launch"] * 2 and events.count("launch") == events.count("read") == 6
    assert summary["updates"] == arrays_of("a")["updates"] == 6


def test_training_goes_on_while_weights_are_sent_and_a_checkpoint_is_written(monkeypatch):
    from r2d2.actor.local import LocalActors

    save, publish, went_on = checkpoints.save, LocalActors.publish, threading.Event()
    saved, sent = [], []

    def slow_save(folder, content, *rest, **more):
        if folder.name == "best":
            return save(folder, content, *rest, **more)
        assert went_on.wait(60)
        saved.append((content.progress["updates"], int(content.arrays["updates"])))
        return save(folder, content, *rest)

    def slow_publish(self, weights, wait):
        assert wait or went_on.wait(60)
        sent.append(weights.version)
        publish(self, weights, wait)

    def watch(record):
        if record["updates"] >= 20:
            went_on.set()
        return len(saved) > 0

    monkeypatch.setattr(Plan, "on_gpu", True)
    monkeypatch.setattr(checkpoints, "save", slow_save)
    monkeypatch.setattr(LocalActors, "publish", slow_publish)
    settings = toy("Counting", network__core="none", log__every_seconds=0)
    r2d2.train(settings | {"checkpoint.every_seconds": 1e-4}, run_dir="a", callbacks=[watch])
    assert saved[0][0] == saved[0][1] < 5 and records("a")[-1]["updates"] >= 20
    assert sent == sorted(sent) and 10 not in sent


@pytest.mark.slow
def test_a_network_that_does_not_compile_runs_uncompiled_and_says_so_once(capsys):
    Path("eager.py").write_text(
        "import keras, tensorflow as tf\n"
        "def encoder(inputs):\n"
        "    through_text = lambda x: tf.strings.to_number(tf.strings.as_string(x))\n"
        "    return keras.layers.Lambda(through_text, (4,))(inputs['observation'])\n"
    )
    settings = toy("Counting", network__encoder="eager.py:encoder", stop__updates=3)
    assert r2d2.train(settings | {"learner.xla": None}, run_dir="a")["updates"] == 3
    said = capsys.readouterr().err
    assert said.count("runs uncompiled") == 1 and "AsString" in said
    with pytest.raises(r2d2.InputError, match="XLA refuses"):
        r2d2.train(settings | {"learner.xla": True}, run_dir="b")
