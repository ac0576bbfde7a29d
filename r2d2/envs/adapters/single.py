"""One Gymnasium environment. Its `step` may have Safety-Gymnasium's six values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import gymnasium as gym

from r2d2.config.environment import EnvSettings
from r2d2.config.features import Form
from r2d2.data.conventions import MASK_METHOD
from r2d2.data.spaces import describe
from r2d2.envs.goals import has_goals
from r2d2.envs.plain import Began, Begin, Survey


class Single:
    def __init__(self, env: gym.Env, frames: int = 1) -> None:
        """`frames` are stacked by default."""
        self._env = env
        self._frames = frames
        self.core = env.unwrapped
        self.step = env.step
        self.render = env.render
        self.close = env.close

    def begin(self, request: Begin) -> Began:
        return Began(self._env.reset(**request.arguments()))

    def method(self, name: str) -> Any:
        return wrapper_attribute(self._env, name)

    def survey(self, settings: EnvSettings, first: Callable[[], Any]) -> Survey:
        env = self._env
        masked = settings.mask_key in first()[1]
        frames = settings.frame_stack or self._frames
        spec = describe(env.observation_space, env.action_space, settings, masked, frames)
        by_method = spec.mask == "info" and settings.seeks_masks and self.method(MASK_METHOD)
        goals = has_goals(self, env.observation_space, settings, spec)
        return Survey(Form.SINGLE, {"": replace(spec, mask_method=bool(by_method), goals=goals)})


def wrapper_attribute(env: Any, name: str) -> Any:
    return env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None


def five_values(result: Any) -> Any:
    """A sixth value of `step`, third in order, becomes `info["cost"]`."""
    if type(result) is not tuple or len(result) != 6 or not isinstance(result[5], dict | None):
        return result
    observation, reward, cost, terminated, truncated, info = result
    return observation, reward, terminated, truncated, (info or {}) | {"cost": cost}


class FiveValues(gym.Wrapper):
    """Wrappers above it still reach the attributes of the environment below."""

    def step(self, action: Any) -> Any:
        return five_values(self.env.step(action))

    def __getattr__(self, name: str) -> Any:
        if name == "env" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.env, name)


def with_five_values(env: gym.Env) -> gym.Env:
    """Also under each run of wrappers whose `step` is Gymnasium's, as that takes no sixth."""
    outermost = layer = FiveValues(env)
    while isinstance(layer, gym.Wrapper):
        inner = layer.env
        if _steps_as_gymnasium(layer) and not _steps_as_gymnasium(inner):
            layer.env = FiveValues(inner)
        layer = inner  # type: ignore[assignment]
    return env if _steps_as_gymnasium(env) else outermost


def _steps_as_gymnasium(env: Any) -> bool:
    return type(env).step.__module__.startswith("gymnasium.")
