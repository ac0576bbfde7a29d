"""A simulator that connects to the trainer, as a game engine or a test rig does.

r2d2 train env.id=examples/dial_in.py:Remote agent.name=ppo actors.total_envs=2 eval.at_end=false
python examples/dial_in.py 0 & python examples/dial_in.py 1
"""

import json
import socket
import sys
import time
from typing import Any

import gymnasium as gym
import numpy as np

FIRST_PORT = 47_300


class Remote(gym.Env):
    """Environment i listens on loopback, on port `first_port + i`, until a simulator dials in."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (4,), np.float32)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, env_index: int, first_port: int = FIRST_PORT) -> None:
        with socket.create_server(("127.0.0.1", first_port + env_index)) as server:
            self._line = server.accept()[0].makefile("rw")

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict]:
        return self._ask({"seed": seed})[0], {}

    def step(self, action: Any) -> tuple[Any, ...]:
        return *self._ask({"action": int(action)}), {}

    def close(self) -> None:
        self._line.close()

    def _ask(self, request: dict[str, Any]) -> list[Any]:
        print(json.dumps(request), file=self._line, flush=True)
        return json.loads(self._line.readline())


def simulate(port: int) -> None:
    """Stands in for the other program. It ends when the trainer hangs up."""
    while (connection := socket.socket()).connect_ex(("127.0.0.1", port)):
        connection.close()
        time.sleep(0.2)
    line, env = connection.makefile("rw"), gym.make("CartPole-v1")
    for request in map(json.loads, iter(line.readline, "")):
        seen, *rest, _ = (
            env.step(request["action"]) if "action" in request else env.reset(**request)
        )
        print(json.dumps([seen.tolist(), *rest]), file=line, flush=True)


if __name__ == "__main__":
    simulate(FIRST_PORT + int(sys.argv[1]))
