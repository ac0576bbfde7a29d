"""Steps until MultiRoom's goal is reached 100 times, with curiosity and without.

The agent without it is given twice the steps that the curious one took.
"""

import argparse
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from multiroom import MultiRoom

import r2d2

GOALS = 100


def check_the_environment() -> None:
    ours, original = MultiRoom(), gym.make("MiniGrid-MultiRoom-N4-S5-v1")
    for seed in range(10):
        results = [[env.reset(seed=seed)[0]] for env in (ours, original)]
        for action in np.random.default_rng(seed).choice([0, 1, 2, 2, 5], 80):
            for env, seen in zip((ours, original), results, strict=True):
                seen.append(env.step(action)[:4])
        np.testing.assert_equal(*results)


def steps_and_goals(folder: Path, settings: dict[str, Any]) -> tuple[int, int]:
    goals = episodes = 0

    def count(record: dict[str, Any]) -> bool:
        nonlocal goals, episodes
        goals += round(record.get("episode/info/success", 0) * (record["episodes"] - episodes))
        episodes = record["episodes"]
        return goals >= GOALS

    env = f"{Path(__file__).with_name('multiroom.py')}:MultiRoom"
    settings = settings | {"env.id": env, "actors.count": 0, "log.every_seconds": 0.5}
    return r2d2.train("multiroom-ppo", settings, folder, [count])["env_steps"], goals


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    options = parser.parse_args()
    check_the_environment()
    for seed in options.seeds:
        curious = steps_and_goals(options.folder / f"curious-{seed}", {"seed": seed})
        without = {"seed": seed, "curiosity.kind": "none", "stop.env_steps": 2 * curious[0]}
        plain = steps_and_goals(options.folder / f"plain-{seed}", without)
        for name, (steps, goals) in ("with", curious), ("without", plain):
            print(f"Result of seed {seed} {name} curiosity: {goals} goals in {steps:,} steps")


if __name__ == "__main__":
    main()
