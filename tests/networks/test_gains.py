"""The gains that a network learns for its inputs."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import softmax

import r2d2
from tests.agents.real_batches import batch_of
from tests.helpers import toy
from tests.networks.test_many_keys import SHAPES
from tests.parts import pipeline
from tests.run_folders import arrays_of


class Cluttered(gym.Env):
    """The best action is the first input. The other 40 are noise."""

    observation_space = gym.spaces.Box(-1, 1, (41,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seen = self.np_random.uniform(-1, 1, 41)
        return self.seen, {}

    def step(self, action):
        reward = -abs(action[0] - self.seen[0])
        return self.reset()[0], reward, True, False, {}


def gains_of(logits):
    return np.sqrt(0.01 + 0.99 * len(logits) * softmax(40 * logits))


def test_each_number_of_each_key_has_its_own_and_none_is_shut():
    settings = toy("", env__frame_stack=2, network__gains_from=40)
    with pipeline(settings | {"env.id": "tests.networks.test_many_keys:Sensors"}) as parts:
        steps, read = batch_of(parts)[1].sequence, parts.state.agent.model.read
        read.prime(steps, lambda x: x)
        before = np.hstack([read(steps)[key] for key in SHAPES])
        logits = np.linspace(-0.2, 0.2, before.shape[1])
        logits[0] = -1e6
        read.gains.logits.assign(logits)
        inputs = read(steps)
    for after in np.hstack([inputs[key] for key in SHAPES]), inputs.side_by_side([*SHAPES]):
        np.testing.assert_allclose(after, before * gains_of(logits), rtol=1e-4)
        np.testing.assert_allclose(after[:, 0], before[:, 0] / 10, rtol=1e-4)


@pytest.mark.slow
def test_sac_turns_down_the_inputs_that_are_noise():
    settings = {"env.id": f"{__file__}:Cluttered", "agent.name": "sac", "actors.count": 0}
    settings |= {"stop.updates": 500, "network.core": "none", "eval.at_end": False}
    r2d2.train(settings, run_dir="a")
    needed, *noise = gains_of(arrays_of("a")["weights.gains/0"])
    assert needed > 2 and np.median(noise) < 0.5


@pytest.mark.slow
def test_weights_are_never_taken_without_the_gains_that_they_were_trained_with():
    plain = toy("Counting", stop__updates=3, network__gains_from=5)
    gained = plain | {"network.gains_from": 4}
    r2d2.train(plain, run_dir="plain")
    r2d2.train(gained | {"init.from": "plain"}, run_dir="gained")
    with pytest.raises(r2d2.InputError, match=r"its network\.gains_from"):
        r2d2.train(plain | {"init.from": "gained"}, run_dir="refused")

    init = {"from": "gained", "parts": ["encoder"], "freeze": ["encoder"]}
    r2d2.train(gained | {"init": init}, run_dir="frozen")
    learned = arrays_of("gained")["average.gains/0"]
    assert learned.any()
    np.testing.assert_array_equal(arrays_of("frozen")["weights.gains/0"], learned)
