"""What every trainer in the speed benchmark shares. It needs only NumPy and Gymnasium."""

import json
import sys
import time
from collections import deque
from collections.abc import Iterable
from typing import Any

import gymnasium as gym
import numpy as np

LENGTH, SEQUENCES = 20, 32
BATCH = LENGTH * SEQUENCES
CORE = {"cartpole": 64, "batch": 64, "pong": 512}
# Each workload's environment, and the agent that we train on it.
TASKS = {
    "cartpole": ("CartPole-v1", "impala"),
    "batch": ("CartPole-v1", "impala"),
    "breakout": ("MinAtar/Breakout-v1", "impala"),
    "cheetah": ("HalfCheetah-v5", "sac"),
    "hopper": ("Hopper-v5", "ppo"),
    "lander": ("LunarLander-v3", "ppo"),
    "pendulum": ("Pendulum-v1", "sac"),
}
PONG_OBSERVATION, PONG_ACTION = (
    gym.spaces.Box(0, 255, (4, 84, 84), np.uint8),
    gym.spaces.Discrete(6),
)


def job() -> dict[str, Any]:
    """The workload, the layout, a seed, a folder and, in a race, its goal and window."""
    return json.loads(sys.argv[1])


def make(workload: str) -> gym.Env:
    if workload != "breakout":
        return gym.make(TASKS[workload][0])
    from minatar.gym import BaseEnv

    env = gym.wrappers.FlattenObservation(BaseEnv("breakout", use_minimal_action_set=True))
    return AsFloats(env)


class AsFloats(gym.ObservationWrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.observation_space = gym.spaces.Box(0, 1, env.observation_space.shape, np.float32)

    def observation(self, observation: np.ndarray) -> np.ndarray:
        return observation.astype(np.float32)


class Progress:
    """Writes the lines that the benchmark watches: the time, trained steps and mean return."""

    def __init__(self, folder: str, window: int = 100) -> None:
        self._path, self._returns = f"{folder}/progress.jsonl", deque[float](maxlen=window)

    def episodes(self, returns: Iterable[float]) -> None:
        self._returns.extend(returns)

    def trained(self, steps: int, mean_return: float | None = None) -> float | None:
        if mean_return is None and len(self._returns) == self._returns.maxlen:
            mean_return = float(np.mean(self._returns))
        with open(self._path, "a") as file:
            print(json.dumps([time.time(), int(steps), mean_return]), file=file)
        return mean_return


class Pong:
    """ALE's native vector form, which r2d2 uses, so that no peer has a slower emulator.

    It goes beneath `AtariVectorEnv`, which needs a newer Gymnasium than Sample Factory takes.
    """

    def __init__(self, count: int, threads: int) -> None:
        from ale_py import _ale_py, roms

        self._count = count
        self._ale = _ale_py.ALEVectorInterface(
            rom_path=roms.get_rom_path("pong"),
            num_envs=count,
            num_threads=threads,
            repeat_action_probability=0.0,
            autoreset_mode="SameStep",
        )

    def reset(self) -> np.ndarray:
        return self._ale.reset(list(range(self._count)), [-1] * self._count)[0]

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        self._ale.send(np.asarray(actions).reshape(-1).tolist(), [1.0] * self._count)
        frames, reward, terminated, truncated, _ = self._ale.recv()
        return frames, reward.astype(np.float32), terminated, truncated
