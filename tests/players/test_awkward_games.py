"""Every payment is learned from, and only real matches are scored."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import r2d2
from r2d2.envs.games.rivalry import Rivalry
from r2d2.storage import checkpoints
from tests.helpers import ROOT, toy
from tests.parts import episodes_of
from tests.run_folders import scored

GAMES = f"{ROOT}/tests/awkward_games.py"
QUICK = {"network.core": "none", "optimizer.learning_rate": 0.05, "log.window": 20}


def test_what_a_player_is_paid_after_leaving_is_the_reward_of_its_last_move():
    ended, outcomes, _ = episodes_of(f"{GAMES}:Legacy")
    assert {rows[-1]["reward"] for rows in ended if len(rows) == 2} == {3, 6}
    assert {x.info["return.a"] for x in outcomes} == {3, 6}


@pytest.mark.parametrize("keeps", ["both", "rewards", "last"])
def test_rewards_are_found_wherever_a_turn_based_game_keeps_them(keeps):
    ended, _, _ = episodes_of(f"{GAMES}:Turns", kwargs={"keeps": keeps})
    for rows in ended:
        paid = [row["observation"] for row in rows]
        assert list(itertools.accumulate(row["reward"] for row in rows)) == paid and paid[-1] >= 6


def test_a_game_whose_two_accounts_disagree_is_refused():
    with pytest.raises(r2d2.InputError, match="the two disagree"):
        episodes_of(f"{GAMES}:Turns", kwargs={"keeps": "twice"})


def test_players_need_not_be_listed():
    ended, outcomes, _ = episodes_of(f"{GAMES}:Queue")
    assert {tuple(row["reward"] for row in rows) for rows in ended} == {(0, 1, 1), (0, 1)}
    assert {x.total for x in outcomes} == {13 / 7}
    ended, _, _ = episodes_of(f"{GAMES}:Queue", 1, kwargs={"tips": True})
    assert [rows[-1]["reward"] for rows in ended[7:14]] == [11] * 5 + [1] * 2
    with pytest.raises(r2d2.InputError, match=r"env\.max_players"):
        episodes_of(f"{GAMES}:Queue", max_players=1)


def test_a_game_that_is_over_need_have_no_state():
    ended, outcomes, _ = episodes_of(f"{GAMES}:Fragile", critic_keys=["state"])
    assert outcomes and {rows[-1]["observation.state"][0] for rows in ended} == {1}


def test_a_game_that_begins_again_after_its_dead_steps_is_played_out():
    ended, outcomes, _ = episodes_of(f"{GAMES}:three_games", 1, 200)
    assert 6 * len(outcomes) <= len(ended) < 6 * (len(outcomes) + 1) and outcomes[0].steps >= 9


def test_a_game_without_our_seat_is_not_scored():
    r2d2.train(toy("", env__id=f"{GAMES}:Pickup", stop__updates=20) | QUICK, run_dir="a")
    Path("meek.py").write_text("def low(observation):\n    return 0\n")
    result = scored("a", "--against=meek.py:low", "--greedy")
    assert (result["win_rate"], len(result["returns"])) == (1, 100)


def test_players_who_turn_out_to_be_rivals_are_scored_against_an_opponent(capsys):
    r2d2.train(toy("", env__id=f"{GAMES}:Sleeper", stop__updates=40) | QUICK, run_dir="a")
    assert "The players are rivals" in capsys.readouterr().err
    assert checkpoints.progress_of(checkpoints.best_of(Path("a")))["score_of"] == "eval_return"
    for choice in [], ["--best"]:
        result = scored("a", "actors.envs=1", "--episodes=140", *choice)
        assert result["against"] == "random" and result["win_rate"] > 0.2 > result["loss_rate"]


def test_players_who_take_turns_and_turn_out_to_share_their_rewards_are_not(capsys):
    settings = toy("", env__id=f"{GAMES}:Turns", env__kwargs={"after": 33}, stop__updates=130)
    r2d2.train(settings | QUICK | {"optimizer.learning_rate": 0}, run_dir="a")
    assert "share their rewards" in capsys.readouterr().err and "against" not in scored("a")


@pytest.mark.parametrize("players", [2, 3, 6])
def test_where_the_winner_takes_all_the_players_are_rivals(players):
    random, contest, team = np.random.default_rng(players), Rivalry(), Rivalry()
    for _ in range(400):
        contest.add(np.eye(players)[random.integers(players)] * (random.random() < 0.95))
        team.add(random.random(players) + random.random())
    assert contest.verdict(100) and not team.verdict(100)
