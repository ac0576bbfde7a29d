"""Every kind of simulator, with every feature that a simulator can have."""

from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.environment import EnvSettings
from r2d2.data.datasets import read_episodes
from r2d2.data.random_actions import RandomActions
from r2d2.envs.choose import Purpose, make_streams
from tests.helpers import TINY
from tests.kinds import KINDS
from tests.parts import episodes_of
from tests.run_folders import saved_replay

SIMULATORS = ["single", "parallel", "turns", "tasks", "vector"]


@pytest.mark.slow
@pytest.mark.parametrize("kind", SIMULATORS)
def test_processes_repeat_masks_replay_resume_and_recording_work_together(kind, capsys):
    own = KINDS[kind] | {"processes": True, "action_repeat": 3}
    settings = TINY | {"agent.name": "r2d2", "network.core": "none", "actors.envs": 1}
    settings |= {"eval.at_end": False, "eval.every": 10**6, "eval.episodes": 1, "stop.updates": 2}
    first = r2d2.train(settings | {"env": own}, run_dir="a")
    replay = saved_replay("a")
    again = r2d2.train(None, ["stop.updates=3", "env.processes=false"], "a")
    assert again["updates"] == 3 and "Replay is back" in capsys.readouterr().err
    assert replay and replay.keys() <= saved_replay("a").keys()
    assert first["train_return"] == again["train_return"] == 4  # Only allowed options pay.

    assert main(["record", "a", "--episodes=1", "--out=data", "--format=npz"]) == 0
    streams = make_streams(
        EnvSettings(**own | {"processes": False}), [0], 0, Purpose(explores=True)
    )
    settings = EnvSettings(**own)
    episodes = list(read_episodes(Path("data"), streams.spec, settings))
    steps = [2, 2]  # A new mask ends a repeat.
    assert [x.rewards.tolist() for x in episodes] == [steps] * (len(streams.players) or 1)


@pytest.mark.parametrize("kind", SIMULATORS)
def test_signals_are_summed_over_repeats_and_are_zero_where_info_lacks_them(kind):
    own = KINDS[kind] | {"action_repeat": 2}
    streams = make_streams(EnvSettings(**own), [0], 0, Purpose(explores=True))
    streams.carry(["costs.fuel", "absent"])
    policy, rows = RandomActions(streams.spec, 0), [streams.reset([0])]
    for _ in range(20):
        rows.append(streams.step(policy.step(rows[-1])[0]))
    columns = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
    np.testing.assert_array_equal(columns["signals.costs.fuel"], columns["reward"] / 2)
    assert columns["reward"].any() and not columns["signals.absent"].any()


@pytest.mark.parametrize("kind", ["parallel", "turns"])
def test_a_games_time_limit_counts_decisions(kind):
    outcomes = episodes_of(KINDS[kind]["id"], 1, 20, action_repeat=2, time_limit=1)[1]
    assert {(x.steps, x.returns[0], x.truncated) for x in outcomes} == {(1, 2, True)}
