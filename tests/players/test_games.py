"""Each player's stream, against what the game itself says."""

import contextlib
import itertools

import numpy as np
import pytest

from r2d2.actor.actor import make_actor
from r2d2.actor.assignment import Assignment
from r2d2.config.environment import EnvSettings
from r2d2.config.players import PlayerSettings
from r2d2.data.cutter import Cutter
from r2d2.envs.choose import Purpose, make_streams
from r2d2.errors import InputError
from tests.helpers import ROOT, toy
from tests.parts import episodes_of, pipeline, segment_spec, shake

GAMES, NIM = f"{ROOT}/tests/games.py", f"{ROOT}/examples/nim.py:Nim"


def test_a_player_has_rows_only_while_it_plays_and_begins_anew_when_it_joins():
    ended, outcomes, spec = episodes_of(f"{GAMES}:Relay", critic_keys=["state"])
    spans = set()
    for rows in ended:
        player, start = rows[0]["observation"]
        seen = [(*row["observation"], row["observation.state"][0]) for row in rows]
        assert seen == [(player, start + n, start + n) for n in range(len(rows))]
        assert [row["reward"] for row in rows[1:]] == [10 * player + x[1] for x in seen[1:]]
        assert rows[-1]["terminal"]
        spans.add((player, start, seen[-1][1]))
    assert spans == {(0, 0, 3), (0, 5, 8), (1, 0, 9), (2, 2, 6), (3, 5, 9)}
    assert outcomes[0].info["return.p0"] == 1 + 2 + 3 + 6 + 7 + 8 and not spec.competitive
    assert [leaf.critic for leaf in spec.observations] == [False, True]


def test_a_players_rewards_are_all_that_it_was_paid_between_its_turns():
    ended, _, spec = episodes_of(f"{GAMES}:Tolls")
    assert spec.mask == "info" and {rows[0]["observation"][0] for rows in ended} == {0, 1, 2}
    for rows in ended:
        paid = [row["observation"][1] for row in rows]
        assert list(itertools.accumulate(row["reward"] for row in rows)) == paid


@pytest.mark.parametrize("name", [NIM, "pettingzoo.classic.tictactoe_v3:env"])
def test_the_loser_is_paid_for_the_winners_last_move(name):
    ended, outcomes, spec = episodes_of(name)
    last = [rows[-1]["reward"] for rows in ended]
    assert spec.competitive and last.count(-1) == last.count(1) > 5
    assert {outcome.total for outcome in outcomes} == {0}


def test_a_time_limit_truncates_every_player():
    ended, outcomes, _ = episodes_of(f"{GAMES}:Tolls", time_limit=1 + 1)
    assert {x.steps for x in outcomes} == {2}
    assert {(x[0]["observation"][0], x[-1]["terminal"]) for x in ended} == {(0, 0), (1, 0), (2, 1)}


def test_streams_at_their_own_pace_are_cut_as_those_in_step():
    spec, random = segment_spec(burn_in=4, length=6, stride=3), np.random.default_rng(0)
    uneven, each = Cutter(spec, np.arange(3)), [Cutter(spec, np.array([n])) for n in range(3)]
    cuts = 0
    for _ in range(60):
        which = random.permutation(3)[: random.integers(1, 4)]
        row = {
            k: random.integers(2, size=(len(which), *f.shape)) for k, f in spec.row_fields().items()
        }
        state = random.random((len(which), 2), np.float32)
        got = uneven.add(row, state, 7, which)
        rows = [{name: x[[place]] for name, x in row.items()} for place in range(len(which))]
        expected = [each[n].add(rows[i], state[[i]], 7) for i, n in enumerate(which)]
        for index, own in enumerate(filter(None, expected)):
            np.testing.assert_equal({name: x[[index]] for name, x in got.items()}, own)
            cuts += 1
    assert cuts > 20


def test_a_frozen_opponent_is_in_no_segment_and_keeps_its_weights_for_a_whole_game():
    """Each version always takes its own number of sticks, so the sticks show who has moved."""
    settings = toy("", env__id=NIM, network__core="none")
    with pipeline(settings, shake) as parts:
        graph, spec, newest = parts.graph, parts.stager.spec, parts.learner.publisher.snapshot(0, 8)

    def always(sticks):
        arrays = {name: 0 * x for name, x in graph.unflatten(newest.weights).items()}
        bias = next(k for k, x in arrays.items() if "head.policy" in k and x.shape == (3,))
        arrays[bias][sticks - 1] = 50
        return graph.flatten(arrays)

    players = PlayerSettings(opponents="pool", pool_share=1)
    with contextlib.closing(
        make_actor(Assignment(EnvSettings(NIM), range(8), 0, players=players))
    ) as actor:
        actor.start(graph, spec)
        steps, outcomes = set(), []
        for version in range(12):
            opponent = 2 + version % 2
            actor.adopt(
                newest._replace(
                    version=version, weights=always(1), opponent=(opponent, always(opponent))
                )
            )
            rollout = actor.rollout()
            segments, outcomes = rollout.segments, outcomes + rollout.outcomes
            late = segments["offset"] >= 12  # The first games began before there was an opponent.
            assert not segments["action.discrete"].any() and max(segments["version"]) == version
            for sticks, first in zip(
                segments["observation.sticks"][late], segments["first"][late], strict=True
            ):
                for game in np.split(sticks, first.nonzero()[0]):
                    steps.add(tuple(set(-np.diff(game[game > 3]))))
    assert steps - {()} == {(1 + 2,), (1 + 3,)}
    assert {(x.opponent, x.result) for x in outcomes[-50:]} == set(
        itertools.product([2, 3], [0, 1])
    )


@pytest.mark.parametrize(
    ("policies", "message"),
    [
        ({}, "speaker_0 and listener_0 share a policy, but their spaces differ"),
        ({"one": ["speaker_*"]}, "no pattern matches listener_0"),
        ({"one": ["*"], "other": ["lis*"]}, "listener_0 matches one and other"),
        ({"a": ["s*"], "b": ["l*"], "c": ["x"]}, "c has no player"),
    ],
)
def test_players_that_do_not_fit_their_policies_are_named(policies, message):
    with pytest.raises(InputError, match=message):
        make_streams(EnvSettings(f"{GAMES}:Signal"), [0], 0, Purpose(policies=policies))


def test_a_game_refuses_what_it_cannot_do():
    with pytest.raises(InputError, match="has no `state"):
        make_streams(EnvSettings(NIM, critic_keys=["state"]), [0], 0)
