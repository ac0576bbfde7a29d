"""Records a shortest-path planner on MiniGrid's DoorKey, as plain `.npz` episodes.

    python examples/doorkey_demos.py demos/doorkey

The planner sees the whole grid. The episodes hold only the agent's partial image.
"""

import argparse
from collections import deque
from pathlib import Path
from typing import Any

import gymnasium as gym
import minigrid  # noqa: F401
import numpy as np

LEFT, RIGHT, FORWARD, PICK_UP, TOGGLE = 0, 1, 2, 3, 5
AHEAD = [(1, 0), (0, 1), (-1, 0), (0, -1)]


def plan(world: Any) -> list[int]:
    """A breadth-first search over position, direction, and 0: no key, 1: key, 2: door open."""
    start = (*map(int, world.agent_pos), world.agent_dir, 0)
    frontier, seen = deque([(start, list[int]())]), {start}
    while True:
        (x, y, facing, stage), actions = frontier.popleft()
        ahead = (x + AHEAD[facing][0], y + AHEAD[facing][1])
        kind = getattr(world.grid.get(*ahead), "type", "floor")
        if kind == "goal":
            return [*actions, FORWARD]
        moves = {LEFT: (x, y, (facing - 1) % 4, stage), RIGHT: (x, y, (facing + 1) % 4, stage)}
        if kind == "floor" or (kind == "key" and stage > 0) or (kind == "door" and stage == 2):
            moves[FORWARD] = (*ahead, facing, stage)
        elif (kind, stage) in (("key", 0), ("door", 1)):
            moves[PICK_UP if kind == "key" else TOGGLE] = (x, y, facing, stage + 1)
        for action, state in moves.items():
            if state not in seen:
                seen.add(state)
                frontier.append((state, [*actions, action]))


def main() -> None:
    parser = argparse.ArgumentParser(description="Records a planner on DoorKey.")
    parser.add_argument("out", type=Path)
    parser.add_argument("--env", default="MiniGrid-DoorKey-8x8-v0")
    parser.add_argument("--episodes", type=int, default=100)
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    env = gym.make(options.env)
    for seed in range(options.episodes):
        first, _ = env.reset(seed=seed)
        actions = plan(env.unwrapped)
        seen, rewards, terminations, truncations, _ = zip(*map(env.step, actions), strict=True)
        episode: dict[str, Any] = {
            "observations.image": np.stack([x["image"] for x in (first, *seen)]),
            "actions": actions,
            "rewards": rewards,
            "terminations": terminations,
            "truncations": truncations,
        }
        np.savez_compressed(options.out / f"planner-{seed}.npz", **episode)
    print(f"{options.episodes} episodes in {options.out}")


if __name__ == "__main__":
    main()
