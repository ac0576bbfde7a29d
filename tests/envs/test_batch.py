import contextlib
import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from ale_py.vector_env import AtariVectorEnv

from r2d2.config.environment import EnvSettings
from r2d2.data.random_actions import RandomActions
from r2d2.data.spaces import describe
from r2d2.envs.choose import Purpose, make_streams
from r2d2.envs.wrappers import ActionRepeat
from r2d2.errors import InputError, RunError
from tests.helpers import TOYS


@pytest.mark.parametrize(
    ("fault", "message"),
    [("nan", "observation holds NaN"), ("shape", "observation has shape"), ("reward", "reward is")],
)
@pytest.mark.parametrize("processes", [False, True])
def test_a_bad_value_is_named_with_its_step(fault, message, processes, request):
    settings = EnvSettings(f"{TOYS}:Faulty", {"fault": fault}, processes=processes)
    envs = make_streams(settings, [0, 1], 0, Purpose(lockstep=True))
    request.addfinalizer(envs.close)
    envs.reset([0, 0])
    with pytest.raises(RunError, match=f"at step 3 of an episode: {message}"):
        for _ in range(3):
            envs.step([np.array([5, 5])])


def test_a_space_that_cannot_be_trained_on_is_refused_by_name():
    space = gym.spaces.Dict(items=gym.spaces.OneOf([gym.spaces.Discrete(2)]))
    with pytest.raises(InputError, match=r"observation\.items, a OneOf space"):
        describe(space, gym.spaces.Discrete(2), EnvSettings())


def test_action_repeat_and_time_limit():
    envs = make_streams(EnvSettings(f"{TOYS}:Counting", action_repeat=2, time_limit=2), [2], 0)
    envs.reset([0])
    rows = [envs.step([np.array([5])]) for _ in range(2)]
    assert [row["reward"][0] for row in rows] == [3.5, 7.5]
    assert rows[1]["last"][0] and not rows[1]["terminal"][0]


def test_a_native_vector_form_has_the_same_layout():
    envs = make_streams(EnvSettings("CartPole-v1", native=True), range(3), 0)
    rows = [envs.reset([1, 2, 3])] + [envs.step([np.zeros(3, int)]) for _ in range(40)]
    first, last = (np.stack([row[name] for row in rows]) for name in ("first", "last"))
    np.testing.assert_array_equal(first[1:], last[:-1])
    outcomes = envs.outcomes()
    assert len(outcomes) == last.sum() > 6 and all(x.total == x.steps for x in outcomes)


def test_atari_gives_single_frames_and_raw_rewards():
    kwargs = {"repeat_action_probability": 0.0, "max_num_frames_per_episode": 600}
    envs = make_streams(EnvSettings("ALE/MsPacman-v5", kwargs), range(2), 0)
    theirs = AtariVectorEnv("ms_pacman", 2, reward_clipping=False, **kwargs)
    row, stack = envs.reset([7, 3]), theirs.reset(seed=np.array([7, 3]))[0]
    rewards = []
    for actions in np.random.default_rng(0).integers(0, 9, (170, 2)):
        np.testing.assert_array_equal(row["observation"], stack[:, -1])
        row, (stack, reward, *_) = envs.step([actions]), theirs.step(actions)
        rewards.append(reward)
    outcomes = envs.outcomes()
    assert envs.spec.frame_stack == 4 and len(outcomes) == 2
    assert all(x.total == np.sum(rewards, 0)[x.env] > 10 for x in outcomes)


@pytest.mark.parametrize("on_life_loss", [False, True])
def test_a_lost_life_can_be_terminal_while_its_episode_goes_on(on_life_loss):
    settings = EnvSettings("ALE/Breakout-v5", terminal_on_life_loss=on_life_loss)
    envs = make_streams(settings, range(1), 0)
    envs.reset([3])
    terminal_at = []
    ends = 0
    while ends < 2:
        row = envs.step([np.ones(1, int)])  # It serves, and never moves.
        terminal_at += [envs.given(0)[1]["lives"]] * int(row["terminal"][0])
        ends += row["last"][0]
    assert terminal_at == 2 * ([4, 3, 2, 1, 0] if on_life_loss else [0])
    assert [outcome.truncated for outcome in envs.outcomes()] == [False, False]


def test_an_action_is_not_repeated_past_a_change_of_its_mask():
    class Ledge(gym.Env):
        observation_space, action_space = gym.spaces.Discrete(9), gym.spaces.Discrete(2)

        def reset(self, **kwargs):
            self.place, self.mask = 0, np.ones(2, np.int8)
            return 0, {"action_mask": self.mask}

        def step(self, action):
            self.place += 1
            self.mask[1] = self.place < 5
            return self.place, 1.0, False, False, {"action_mask": self.mask}

    env = ActionRepeat(Ledge(), 3, "action_mask")
    env.reset()
    assert [env.step(1)[:2] for _ in range(2)] == [(3, 3.0), (5, 2.0)]


@pytest.mark.parametrize("name", ["CartPole-v1", "Pendulum-v1"])
def test_plain_steps_from_a_process_are_the_rows_of_the_environment_itself(name):
    settings, found = EnvSettings(id=name, time_limit=12), []
    for processes in False, True:
        own = dataclasses.replace(settings, processes=processes)
        with contextlib.closing(make_streams(own, range(2), 5, Purpose(lockstep=True))) as envs:
            policy, rows = RandomActions(envs.spec, 0), [envs.reset([5, 6])]
            for _ in range(40):
                rows.append(envs.step(policy.step(rows[-1])[0]) | {"exact": envs.rewards})
            found.append((rows, sorted(envs.outcomes(), key=lambda outcome: outcome.env)))
    np.testing.assert_equal(found[1][0], found[0][0])
    assert len(found[0][1]) >= 6
    for ours, theirs in zip(found[1][1], found[0][1], strict=True):
        assert ours == theirs._replace(total=pytest.approx(theirs.total))
