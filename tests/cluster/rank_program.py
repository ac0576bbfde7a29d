"""Runs on each of two ranks, and saves what the test compares."""

import contextlib
import gc
import json
import os
from pathlib import Path

import numpy as np

import r2d2
from r2d2.devices.tensorflow_start import import_tensorflow, leave_out_unused_imports
from r2d2.run.start.ranks import join
from r2d2.storage import trees
from r2d2.tools.bench import _Timer, bench
from tests.helpers import ROOT, toy
from tests.parts import pipeline, shake, tensors_of

# Each rank would standardize its own advantages, and centre its own bonus.
BY_RANK = {"agent.normalize_advantages": False, "curiosity.at_first": 0}
AGENTS = {
    "impala": BY_RANK,
    "r2d2": {"agent.target_every": 3, "sequence.burn_in": 2, "learner.xla": True}
    | {"optimizer.name": "muon"},
    "half": BY_RANK
    | {"agent.name": "impala", "learner.compression": "fp16", "network.core": "none"},
    "ppo": BY_RANK
    | {"curiosity.kind": "error", "network.core": "none"}
    | {"learner.minibatches": 2, "auxiliary.inverse_dynamics": 1},
    "casa": BY_RANK | {"network.core": "none"},
    "own": {
        "agent.name": f"{ROOT}/examples/two_networks.py:SeparateCritic",
        "learner.terms": f"{ROOT}/examples/distillation.py:Distillation",
        "network.core": "none",
    },
    "naf": {"env.id": toy("Steering")["env.id"], "network.core": "none"},
}
REPLAYING = toy("CartPole-v1", agent__name="r2d2", stop__env_steps=2000, replay__min_fill=240)
REPLAYING |= {"log.every_seconds": 0, "network.core": "none"}
REPLAYING |= {"agent.epsilon": 1}  # So that episodes, whose last rows are no steps, are as long.
COACHED = toy("", agent__name="r2d2", network__core="none", stop__updates=25, log__window=4)
COACHED |= {"env.id": f"{ROOT}/tests/games.py:Signal", "players.opponents": "pool"}
COACHED |= {"players.policies": {"speaker": "s*", "listener": "l*"}, "players.pool_every": 8}
COACHED |= {"env.tasks": {"a": {}, "b": {}}, "env.curriculum": "progress"}
LOOPED = {
    name: toy("", network__core="none", stop__updates=25, agent__name=agent)
    | {"env.id": f"{ROOT}/tests/problems.py:{env}"}
    | more
    for name, agent, env, more in [
        ("limited", "ppo", "Throttle", {"constraints.Wear.limit": 1}),
        ("exploring", "meme", "Line", {"curiosity.kind": "none"}),
        ("implicit", "iql", "Ladder", {"demos.ratio": 0}),
    ]
}


def settings_of(agent):
    return toy("Counting", agent__name=agent, learner__batch_size=5) | AGENTS[agent]


if __name__ == "__main__":
    gc.set_threshold(100_000)  # These three are as in conftest.py.
    leave_out_unused_imports()
    import_tensorflow().config.optimizer.set_experimental_options({"disable_meta_optimizer": True})
    group = join(contextlib.ExitStack(), None, ["learner.threads=3"])
    group.gather(None)
    assert import_tensorflow().config.threading.get_intra_op_parallelism_threads() == 3
    for agent in AGENTS:
        settings = settings_of(agent) | {"seed": 10 + group.rank, "actors.envs": 6}
        with pipeline(settings, shake, group) as parts:
            learner, first = parts.learner, parts.state.save()
            actors_weights = learner.actors._newest.weights
            segments = learner.actors.next_rollout(0).segments
            segments = {name: x[: parts.stager.batch_size] for name, x in segments.items()}
            gradient = parts.step.reduced_gradient(tensors_of(parts, segments))[0].numpy()
            for _ in range(10):
                while not learner.feed.next(0).staged:
                    pass
                parts.step()
            folder = Path(agent, os.environ["HOROVOD_RANK"])
            folder.mkdir(parents=True)
            np.savez(folder / "first", **first)
            np.savez(folder / "last", **parts.state.save())
            np.savez(folder / "segments", **segments)
            np.savez(folder / "other", gradient=gradient, actors_weights=actors_weights)
    for kind, settings in ({"coached": COACHED} | LOOPED).items():
        with pipeline(settings, group=group) as parts:
            parts.learner.run(_Timer(1e9))
            saved = {"coaches": parts.learner.samplers.save(), "variables": parts.state.save()}
            for name, data in trees.to_files(f"{kind}-{group.rank}", saved).items():
                Path(name).write_bytes(data)
    r2d2.train(REPLAYING, run_dir="two")
    if measured := bench(toy("CartPole-v1", network__core="none"), [], 1):
        Path("bench.json").write_text(json.dumps(measured))
