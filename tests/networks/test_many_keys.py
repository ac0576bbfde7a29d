"""A Dict of many small keys is read as one vector."""

import gymnasium as gym
import numpy as np

from tests.agents.real_batches import batch_of
from tests.helpers import toy
from tests.parts import pipeline

SHAPES = {f"k{n:02}": [(), (3,), (2, 3)][n % 3] for n in range(12)}


class Sensors(gym.Env):
    action_space = gym.spaces.Discrete(2)
    observation_space = gym.spaces.Dict(
        {key: gym.spaces.Box(-1e6, 1e6, shape, np.float64) for key, shape in SHAPES.items()}
    )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.step(0)[0], {}

    def step(self, action):
        normal = self.np_random.normal
        seen = {k: normal(100 * n, n + 1, shape) for n, (k, shape) in enumerate(SHAPES.items())}
        return seen, 0.0, False, False, {}


def test_they_share_one_normalizer_and_each_number_keeps_its_own_statistics():
    settings = toy("", env__frame_stack=2) | {"env.id": f"{__name__}:Sensors"}
    with pipeline(settings) as parts:
        steps, model = batch_of(parts)[1].sequence, parts.state.agent.model
        model.read.prime(steps, lambda x: x)
        inputs = model.read(steps)
    assert [name for name in model.parts if name.startswith("normalizer")] == ["normalizer"]
    for key in SHAPES:
        raw = steps.observation[f"observation.{key}"].numpy().reshape(inputs[key].shape)
        np.testing.assert_allclose(inputs[key], (raw - raw.mean(0)) / raw.std(0), atol=1e-2)
    np.testing.assert_array_equal(inputs.side_by_side([*SHAPES]), np.hstack([*inputs.values()]))
