"""Games from the command to a score."""

import numpy as np
import pytest

import r2d2
from r2d2.cli.main import main
from r2d2.config.players import PlayerSettings
from r2d2.envs.streams import Outcome
from r2d2.errors import InputError
from r2d2.samplers.opponent_pool import OpponentPool
from r2d2.storage import checkpoints, trees
from tests.helpers import ROOT, toy
from tests.run_folders import arrays_of, load_and_save, records, scored

GAMES, NIM = f"{ROOT}/tests/games.py", f"{ROOT}/examples/nim.py"
QUICK = {
    "actors.envs": 32,
    "learner.batch_size": 32,
    "network.hidden": [32],
    "network.core": "none",
}
QUICK |= {"optimizer.learning_rate": 0.02}
TWO = {"env.id": f"{GAMES}:Signal", "players.policies": {"speaker": "s*", "listener": ["l*"]}}


def saved_coaches(run):
    return trees.from_files("coaches", checkpoints.open_any(run, pytest.fail).files)


@pytest.mark.slow
def test_self_play_against_a_pool_is_scored_against_a_fixed_opponent(tmp_path):
    pool = {"players.opponents": "pool", "players.pool_every": 10, "players.pool_size": 5}
    settings = toy("", env__id=f"{NIM}:Nim", stop__score=0.9, stop__updates=400) | QUICK | pool
    summary, run = r2d2.train(settings, run_dir="a"), tmp_path / "a"
    assert summary["stopped_by"] == "stop.score" and summary["eval_return"] >= 0.9
    assert checkpoints.progress_of(checkpoints.best_of(run))["score_of"] == "eval_return"
    last = records(run)[-1]
    assert last["pool/rating"] > 1050 and last["pool/size"] == 5 and 0 < last["pool/win_rate"] < 1

    result = scored(run, "--against", "random", "--greedy")
    assert result["win_rate_interval"][0] < result["win_rate"] and result["win_rate"] > 0.9
    assert result["win_rate"] + result["loss_rate"] == pytest.approx(1) and not result["draw_rate"]
    assert [result["info"][f"return.{x}"]["episodes"] for x in ("first", "second")] == [50, 50]
    for against in f"{NIM}:perfect", "a":  # Who starts wins three games in four.
        assert 0.35 < scored(run, "--against", against, "--greedy")["win_rate"] < 0.65
    assert "win_rate" not in scored(run, "--against", "self")
    policy = r2d2.load_policy(run, greedy=True)
    assert [policy.act({"sticks": n, "action_mask": [1, 1, 1]}, 0) for n in (5, 6, 7)] == [0, 1, 2]

    before = saved_coaches(run)
    load_and_save(run)
    np.testing.assert_equal(saved_coaches(run), before)
    assert len(before["league"]["members"]) == 5


@pytest.mark.slow
def test_two_policies_with_their_own_spaces_learn_to_talk(tmp_path, capsys):
    settings = toy("", stop__updates=200, env__kwargs={"any_order": False}) | QUICK | TWO
    settings["log.every_seconds"] = 0  # A record for each update, and one for the end.
    # With less exploration, two colours often come to share a word.
    r2d2.train(settings | {"agent.entropy_cost": 0.1, "optimizer.learning_rate": 0.01}, run_dir="a")
    assert scored("a", "--greedy")["mean_return"] == 1
    assert records("a")[-2]["policies/listener/policy/entropy"] < 0.7
    speaker, listener = (r2d2.load_policy("a", True, policy=x) for x in ("speaker", "listener"))
    for colour in range(3):
        for policy in speaker, listener:
            policy.reset()
        listener.act(np.zeros(4))
        assert listener.act(np.eye(4)[speaker.act(colour)], 0) == colour
    with pytest.raises(InputError, match="Give policy= one of speaker, listener"):
        r2d2.load_policy("a")
    assert main(["export", "a", "--out", "listener", "--policy", "listener"]) == 0
    assert "float32[batch, 4]" in capsys.readouterr().out
    assert scored("a", "--greedy", "--against", "random")["mean_return"] < 0.6


@pytest.mark.slow
@pytest.mark.parametrize("agent", ["r2d2", "a2c", "sac"])
def test_agents_train_several_policies_and_resume_whole(agent):
    settings = toy("", agent__name=agent, stop__updates=3) | TWO
    settings |= {"env.kwargs": {"continuous": agent == "sac"}, "players.opponents": "pool"}
    summary = r2d2.train(
        settings | {"network.core": "none"} if agent == "sac" else settings, run_dir="a"
    )
    assert summary["updates"] == 3 and not summary["skipped_updates"]
    if agent == "r2d2":
        before = arrays_of("a")
        load_and_save("a")
        np.testing.assert_equal(arrays_of("a"), before)


def test_the_pool_favours_those_who_win_and_drops_those_who_lose():
    league = OpponentPool(PlayerSettings(pool_every=10, pool_size=3), lambda: np.zeros(1), 0)
    for version in 0, 10, 20:
        league.learn([], version)
    results = {0: 0.0, 10: 1.0, 20: 0.5}
    games = [Outcome(0, 0, 1, {}, "", result, version) for version, result in results.items()] * 100
    league.learn(games, 21)
    assert league.chances() == pytest.approx(np.array([1.05, 0.05, 0.3]) / 1.4, abs=0.01)
    league.learn([], 30)
    assert list(league.members) == [0, 20, 30]


def test_what_is_for_games_is_refused_elsewhere():
    with pytest.raises(InputError, match=r"players\.opponents .* for a PettingZoo game"):
        r2d2.train(toy("CartPole-v1", players__opponents="pool"))
    with pytest.raises(InputError, match=r"eval\.against: .*nowhere is not a folder"):
        r2d2.train(toy("CartPole-v1", eval__against="nowhere"))
