"""MiniGrid's MultiRoom-N4-S5, drawing each view once in an episode, and telling of the goal."""

import gymnasium as gym
import minigrid  # noqa: F401


class MultiRoom(gym.Wrapper):
    """Its observations and rewards are the original's. Drawing is most of that one's time."""

    def __init__(self) -> None:
        super().__init__(gym.make("MiniGrid-MultiRoom-N4-S5-v1", disable_env_checker=True))
        self._draw, self.unwrapped.gen_obs = self.unwrapped.gen_obs, self._view

    def reset(self, **kwargs):
        self._views = {}
        return self.env.reset(**kwargs)

    def step(self, action):
        observation, reward, terminated, truncated, _ = self.env.step(action)
        return observation, reward, terminated, truncated, {"success": terminated}

    def _view(self):
        world = self.unwrapped
        doors = (world.grid.get(*room.entryDoorPos).is_open for room in world.rooms[1:])
        key = (*world.agent_pos, world.agent_dir, *doors)
        if key not in self._views:
            self._views[key] = self._draw()
        return self._views[key]
